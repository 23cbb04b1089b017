# scripts/package defines whosit_version, whosit_revision and tree, which holds the finished files.

# `whosit install` compares the modules with those in the binary, so nothing may strip them.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

%global _buildhost localhost
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1

Name: whosit
Version: %{whosit_version}
Release: %{whosit_revision}
Summary: The same users and groups for every part of a compute cluster
License: Apache-2.0
AutoProv: no
Recommends: ca-certificates, krb5-libs

%description
whosit reads a directory once, and answers from one indexed file through an
NSS module, a PAM module and a key command for sshd.

The package changes no lookup and no login until "whosit install" is run.

%install
mkdir -p "%{buildroot}"
cp -a "%{tree}/." "%{buildroot}"

%post -f %{_sourcedir}/after-install.sh

%preun -f %{_sourcedir}/before-removal.sh

%postun -f %{_sourcedir}/after-removal.sh

%files
%defattr(-,root,root,-)
%dir /etc/whosit
/usr/bin/whosit
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/lib64/libnss_whosit.so.2
/usr/lib64/security/*
/usr/libexec/whosit
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/whosit
/usr/share/zsh/site-functions/*
%license /usr/share/licenses/whosit
%doc /usr/share/doc/whosit
%doc /usr/share/man/man1/*
