"""Which tokens become which users, and that slurmrestd hears nothing of the others."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ldif
from harness.certificates import Authority
from harness.commands import BINARY, run
from harness.gateway import slurm_table
from harness.serve import swap
from harness.slurm_rest import sign
from issuers import DISCOVERY, KINDS, Issuer, Recorder, SigningKey, claims_of, signing_input

SLURM_KEY = b"raw \xff bytes, with a line end\n"
ANN, BEN = "tok-ann", "tok-ben"


class Front:
    """A gateway in front of a recorder."""

    def __init__(self, gateway, upstream, key_file):
        self.gateway, self.upstream, self.key_file = gateway, upstream, key_file

    def ask(self, token, name=None):
        headers = {"X-SLURM-USER-NAME": name} if name else {}
        return self.gateway.request("GET", "/slurm/v0.0.42/jobs/", token, headers=headers)

    def forwarded(self, token, name=None):
        """The token that slurmrestd gets."""
        reply = self.ask(token, name)
        assert reply.status == 200, reply.body
        _, headers = self.upstream.requests[-1]
        assert "X-SLURM-USER-NAME" not in headers
        return headers["X-SLURM-USER-TOKEN"]

    def user(self, token, name=None):
        return claims_of(self.forwarded(token, name))["sun"]

    def refuses(self, token, status, cause, name=None):
        before = len(self.upstream.requests)
        reply = self.ask(token, name)
        assert reply.status == status, (cause, reply.body)
        assert cause in json.loads(reply.body)["errors"][0]["description"]
        assert len(self.upstream.requests) == before

    def wait_for(self, token, status):
        self.gateway.wait_for(lambda: self.ask(token).status == status, f"status {status}")


@pytest.fixture(scope="module")
def keys(tmp_path_factory, directory):
    directory.add_user(ANN, ["tok-staff"], mail="ann@tok.example")
    directory.add_user(BEN)
    folder = tmp_path_factory.mktemp("keys")
    keys = {name: SigningKey(folder, name, name) for name in KINDS}
    return keys | {"next": SigningKey(folder, "next")}


@pytest.fixture
def key(keys):
    return keys["ES256"]


@pytest.fixture
def issuer(keys, closer):
    return closer(Issuer(*(keys[name] for name in KINDS)))


@pytest.fixture
def start(start_gateway, closer, tmp_path, keys):
    def start(toml=""):
        upstream, key_file = closer(Recorder()), tmp_path / "jwt.key"
        key_file.write_bytes(SLURM_KEY)
        return Front(start_gateway(slurm_table(upstream.url, key_file), toml), upstream, key_file)

    return start


def own(name, key=SLURM_KEY, claim="sun", life=600):
    return sign({claim: name, "exp": int(time.time()) + life}, key)


def test_each_kind_of_key_gives_her_a_slurm_token_that_ends_with_hers(start, issuer, keys):
    front = start(issuer.table())
    for name in KINDS:
        claims = issuer.claims(ANN, aud=["wiki", "slurm"], exp=int(time.time()) + 100)
        minted = claims_of(front.forwarded(keys[name].sign(claims)))
        assert (minted["sun"], minted["exp"]) == (ANN, claims["exp"])
        assert set(minted["id"]["groups"]) == {ANN, "tok-staff"}


def test_bad_tokens_are_refused_and_nothing_reaches_slurmrestd(start, issuer, keys, key):
    front, now, good = start(issuer.table()), int(time.time()), issuer.claims(ANN)
    for claims, cause in [
        ({"exp": now - 1}, "expired"),
        ({"exp": None}, "no expiry"),
        ({"exp": str(now + 600)}, "no number"),
        ({"nbf": now + 300}, "not valid for another"),
        ({"iss": issuer.url + "/"}, "not trusted"),
        ({"iss": None}, "not trusted"),
        ({"aud": "wiki"}, "another audience"),
        ({"aud": None}, "another audience"),
        ({"sub": 0}, "no name in its claim"),
    ]:
        front.refuses(key.sign(issuer.claims(ANN, **claims)), 401, cause)
    for token, cause in [
        ("opaque", "not a signed JSON Web Token"),
        (signing_input({"alg": "none"}, good) + ".", "unsigned"),
        (sign(good, keys["RS256"].public_pem), "`HS256` is not accepted"),
        (sign(good | {"sun": "root"}, SLURM_KEY), "`HS256` is not accepted"),
        (keys["RS256"].sign(good, kid=key.name), "does not fit"),
        (keys["next"].sign(good, kid=key.name), "signature"),
        (key.sign(good, crit=["b64"]), "crit"),
        (key.sign(good, typ="logout+jwt"), "logout"),
        (own(ANN, key=b"another cluster's"), "signature"),
        (own("root", life=-1), "expired"),
    ]:
        front.refuses(token, 401, cause)
    for name in ["root", "0", "10001", "slurm", "nobody"]:
        front.refuses(key.sign(issuer.claims(name)), 403, f"cannot act as `{name}`")
    front.refuses(key.sign(issuer.claims("tok-stranger")), 403, "no user of the directory")
    for name in ["root", BEN]:
        front.refuses(key.sign(good), 403, "X-SLURM-USER-NAME", name=name)

    assert front.upstream.requests == []
    assert front.user(key.sign(good | {"sun": "root", "uid": 0}), name=ANN) == ANN


def test_each_issuer_has_its_own_keys_claim_and_users(start, issuer, keys, key, closer):
    mail = closer(Issuer(keys["next"]))
    staff = issuer.table(allow_users=[], allow_groups=["tok-staff"])
    front = start(staff + mail.table(claim="email", allow_users=[ANN]))
    assert front.user(key.sign(issuer.claims(ANN))) == ANN
    front.refuses(key.sign(issuer.claims(BEN)), 403, "not among the allowed")

    claims = mail.claims(BEN, email="ann@tok.example", email_verified=True)
    assert front.user(keys["next"].sign(claims)) == ANN
    front.refuses(keys["next"].sign(claims | {"email_verified": False}), 401, "email_verified")
    front.refuses(key.sign(claims, kid="next"), 401, "signature")


def test_slurms_own_tokens(start):
    front = start('[slurm.tokens]\nlocal_users = ["backup"]\n')
    assert front.user(own(ANN)) == front.user(own(ANN, claim="username")) == ANN
    for name in ["root", "slurm", "backup"]:
        token = own(name)
        assert front.forwarded(token) == token
    assert front.user(own("slurm"), name=BEN) == BEN
    front.refuses(own("root"), 403, "no user of the directory", name="tok-stranger")
    front.refuses(own("0"), 403, "uid")
    for name in [ANN, "backup"]:
        front.refuses(own(name), 403, "X-SLURM-USER-NAME", name=BEN)

    front = start('[slurm.tokens]\nslurm_tokens = "users"\nidentity = false\n')
    assert set(claims_of(front.forwarded(own(ANN)))) == {"sun", "iat", "exp"}
    front.refuses(own("root"), 403, "system account", name=ANN)
    start('[slurm.tokens]\nslurm_tokens = "none"\n').refuses(own(ANN), 401, "none of Slurm's own")


def test_a_change_in_the_directory_reaches_tokens_that_are_cached(start, issuer, key, directory):
    directory.add_user("tok-cy", ["tok-staff"])
    front, token = start(issuer.table()), key.sign(issuer.claims("tok-cy"))
    ways = [(token, None), (own("tok-cy"), None), (own("root"), "tok-cy")]
    assert [front.user(*way) for way in ways] == ["tok-cy"] * 3

    directory.leave("tok-cy", "tok-staff")
    front.gateway.wait_for(
        lambda: list(claims_of(front.forwarded(token))["id"]["groups"]) == ["tok-cy"], "her groups"
    )
    directory.disable("tok-cy")
    front.wait_for(token, 403)
    for token, name in ways:
        front.refuses(token, 403, "disabled", name=name)


def test_slurms_key_is_reread(start, issuer, key):
    front, old, outside = start(issuer.table()), own("root"), key.sign(issuer.claims(ANN))
    assert front.user(old) == "root"
    minted = front.forwarded(outside)
    front.key_file.write_bytes(b"the next key")
    front.wait_for(old, 401)
    assert front.user(own("root", key=b"the next key")) == "root"
    front.refuses(minted, 401, "signature")
    assert front.user(front.forwarded(outside)) == ANN


def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(start, issuer, keys, key):
    front, old = start(issuer.table()), key.sign(issuer.claims(ANN))
    assert front.user(old) == ANN
    issuer.publish(keys["next"])
    assert front.user(keys["next"].sign(issuer.claims(ANN))) == ANN

    before, began = len(issuer.requests), time.monotonic()
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda _: front.refuses(old, 401, "no signing key"), range(20)))
    fetches = [path for path, _ in issuer.requests[before:]].count("/keys")
    assert 1 <= fetches <= time.monotonic() - began + 1


def test_an_issuer_that_is_down_stops_only_those_whose_key_is_unknown(start, issuer, keys, key):
    issuer.status = 503
    front, token = start(issuer.table(poll_interval=1)), key.sign(issuer.claims(ANN))
    front.refuses(token, 503, "cannot be fetched")
    assert front.user(own(ANN)) == ANN
    issuer.status = 200
    front.wait_for(token, 200)

    issuer.close()
    front.gateway.wait_for(lambda: "cannot connect" in front.gateway.log(), "a failed refresh")
    assert front.user(key.sign(issuer.claims(BEN))) == BEN


def test_a_reload_keeps_the_keys_of_an_issuer_that_is_down_unless_it_has_moved(start, issuer, key):
    front, token = start(issuer.table()), key.sign(issuer.claims(ANN))
    assert front.user(token) == ANN
    issuer.status, config = 503, front.gateway.config
    swap(config, config.read_text().replace('["*"]', f'["{ANN}"]'))
    front.gateway.reload()
    assert front.user(token) == ANN
    front.refuses(key.sign(issuer.claims(BEN)), 403, "not among the allowed")

    moved = f'jwks_url = "{issuer.url}/other"\naudience ='
    swap(config, config.read_text().replace("audience =", moved))
    front.gateway.reload()
    front.refuses(token, 503, "cannot be fetched")


def test_discovery_must_name_the_same_issuer(start, issuer, key):
    issuer.documents[DISCOVERY]["issuer"] += "/other"
    front = start(issuer.table())
    front.refuses(key.sign(issuer.claims(ANN)), 503, "cannot be fetched")
    assert "must match to the letter" in front.gateway.log()
    assert {path for path, _ in issuer.requests} == {DISCOVERY}


def test_workloads_are_mapped_by_rules_alone(start, issuer, key, closer, tmp_path):
    authority = Authority(tmp_path / "ca", "cluster")
    api = closer(Issuer(key, identity=authority.issue()))
    (tmp_path / "bearer").write_text("the-pods-token\n")
    (tmp_path / "jwks.json").write_text(json.dumps({"keys": [key.jwk]}))
    front = start(
        api.table(allow_users=[], ca_file=authority.certificate, token_file=tmp_path / "bearer")
        + f'rule = [{{ claims = {{ "/kubernetes.io/namespace" = "ci" }}, user = "{ANN}" }}]\n'
        + issuer.table(issuer="nomad", allow_users=[], jwks_file=tmp_path / "jwks.json")
        + "[[slurm.issuer.rule]]\n"
        + f'claims = {{ nomad_namespace = "default", nomad_job_id = "etl" }}\nuser = "{BEN}"\n'
        + '[[slurm.issuer.rule]]\nclaims = { nomad_job_id = "admin" }\nuser = "root"\n'
    )
    pod = api.claims("system:serviceaccount:ci:runner", **{"kubernetes.io": {"namespace": "ci"}})
    assert front.user(key.sign(pod)) == ANN
    assert {headers["Authorization"] for _, headers in api.requests} == {"Bearer the-pods-token"}
    front.refuses(key.sign(api.claims(ANN)), 403, "no rule")

    task = issuer.claims("task", iss="nomad", nomad_namespace="default", nomad_job_id="etl")
    assert front.user(key.sign(task)) == BEN
    front.refuses(key.sign(task | {"nomad_namespace": "guests"}), 403, "no rule")
    front.refuses(key.sign(task | {"nomad_job_id": "admin"}), 403, "system account")


def test_a_config_that_would_trust_too_much_is_refused(issuer, tmp_path):
    for toml, cause in [
        (issuer.table(issuer="http://login.invalid"), "allow_cleartext"),
        (issuer.table(jwks_url="http://login.invalid/keys"), "allow_cleartext"),
        (issuer.table(allow_users=[]), "whom it may speak for"),
        (issuer.table(audience=[]), "`aud`"),
        (issuer.table(algorithms=["HS256"]), "choose from"),
        (issuer.table() + 'rule = [{ claims = {}, user = "a" }]\n', "one or more `claims`"),
        (issuer.table() * 2, "two tables"),
    ]:
        (tmp_path / "whosit.toml").write_text(slurm_table(issuer.url, "jwt.key") + toml)
        result = run(BINARY, "--config", tmp_path / "whosit.toml", "config", "check")
        assert result.status == 1
        assert cause in result.stdout + result.stderr


@pytest.fixture(scope="module")
def joiner(directory):
    """She is in 1,200 groups besides her own."""
    directory.add_user("tok-many")
    gids = range(1_900_000_000, 1_900_001_200)
    directory.apply("".join(ldif.group(f"tok-{gid}", gid, ["tok-many"]) for gid in gids))
    yield "tok-many"
    dns = (ldif.group_dn(f"tok-{gid}") for gid in gids)
    directory.apply("".join(f"dn: {dn}\nchangetype: delete\n\n" for dn in dns))


def test_a_job_has_all_of_1200_groups(cluster, start_gateway, joiner):
    cluster.enrol(joiner, "tok-account")
    client = start_gateway(cluster.slurm_table).client(cluster.token(joiner))
    job = client.submit("id -G | wc -w")["job_id"]
    client.settled_job(job)
    assert cluster.job_output(job).split() == ["1201"]
