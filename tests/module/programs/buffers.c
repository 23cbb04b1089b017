/* Repeats one lookup with every buffer size up to a limit, at every alignment, and exits with an
 * error if it strays outside the buffer.
 *
 *   buffers pwnam|pwuid|pwent|grnam|grgid|grent KEY LIMIT
 *
 * Prints "OFFSET SIZE OUTCOME" for each, where the outcome is ERANGE or the entry.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MARGIN = 4096, LARGEST = 4096, CANARY = 0xa5 };

static _Alignas(16) char arena[MARGIN + LARGEST + MARGIN];
static char *buffer;
static size_t size;

static void require_inside(const void *start, size_t length)
{
    uintptr_t address = (uintptr_t)start;
    if (address < (uintptr_t)buffer || address + length > (uintptr_t)buffer + size)
        errx(1, "size %zu: the answer points outside the buffer", size);
}

static const char *checked(const char *text)
{
    require_inside(text, strlen(text) + 1);
    return text;
}

static int print_user(const char *verb, const char *key)
{
    struct passwd space, *user;
    setpwent();
    int error = !strcmp(verb, "pwnam")   ? getpwnam_r(key, &space, buffer, size, &user)
                : !strcmp(verb, "pwuid") ? getpwuid_r(atol(key), &space, buffer, size, &user)
                                         : getpwent_r(&space, buffer, size, &user);
    if (user)
        printf("%s:%s:%u:%u:%s:%s:%s", checked(user->pw_name), checked(user->pw_passwd),
               user->pw_uid, user->pw_gid, checked(user->pw_gecos), checked(user->pw_dir),
               checked(user->pw_shell));
    return error;
}

static int print_group(const char *verb, const char *key)
{
    struct group space, *group;
    setgrent();
    int error = !strcmp(verb, "grnam")   ? getgrnam_r(key, &space, buffer, size, &group)
                : !strcmp(verb, "grgid") ? getgrgid_r(atol(key), &space, buffer, size, &group)
                                         : getgrent_r(&space, buffer, size, &group);
    if (!group)
        return error;
    if ((uintptr_t)group->gr_mem % _Alignof(char *))
        errx(1, "size %zu: the member list is not aligned", size);
    printf("%s:%s:%u:", checked(group->gr_name), checked(group->gr_passwd), group->gr_gid);
    for (char **member = group->gr_mem;; member++) {
        require_inside(member, sizeof *member);
        if (!*member)
            return error;
        printf(member == group->gr_mem ? "%s" : ",%s", checked(*member));
    }
}

int main(int argc, char **argv)
{
    if (argc != 4 || atol(argv[3]) > LARGEST)
        errx(64, "usage: buffers VERB KEY LIMIT");
    for (size_t offset = 0; offset < sizeof(char *); offset++) {
        for (size = 0; size <= (size_t)atol(argv[3]); size++) {
            memset(arena, CANARY, sizeof arena);
            buffer = arena + MARGIN + offset;
            printf("%zu %zu ", offset, size);
            int error = (argv[1][0] == 'p' ? print_user : print_group)(argv[1], argv[2]);
            puts(error == 0 ? "" : error == ERANGE ? "ERANGE" : strerror(error));
            for (char *byte = arena; byte < arena + sizeof arena; byte++)
                if ((byte < buffer || byte >= buffer + size) && *byte != (char)CANARY)
                    errx(1, "size %zu: byte %td was written", size, byte - buffer);
        }
    }
    return 0;
}
