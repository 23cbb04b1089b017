/* An NSS module that answers with constants, so that a call costs only what glibc adds to it. */
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <stddef.h>

#define UNUSED __attribute__((unused))

/* questions.py expects these values. */
static char *no_members[] = {NULL};
static const struct passwd user = {"floor", "x", 100000, 2000000, "Floor", "/", "/bin/sh"};
static const struct group group = {"floor", "x", 2000000, no_members};

enum nss_status _nss_floor_getpwnam_r(UNUSED const char *name, struct passwd *out,
                                      UNUSED char *buffer, UNUSED size_t size, UNUSED int *error) {
    *out = user;
    return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_floor_getpwuid_r(UNUSED uid_t uid, struct passwd *out, UNUSED char *buffer,
                                      UNUSED size_t size, UNUSED int *error) {
    *out = user;
    return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_floor_getgrgid_r(UNUSED gid_t gid, struct group *out, UNUSED char *buffer,
                                      UNUSED size_t size, UNUSED int *error) {
    *out = group;
    return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_floor_initgroups_dyn(UNUSED const char *name, UNUSED gid_t gid,
                                          UNUSED long *start, UNUSED long *size,
                                          UNUSED gid_t **gids, UNUSED long limit,
                                          UNUSED int *error) {
    return NSS_STATUS_SUCCESS;
}
