/* A long-lived user of glibc's lookups. Reads one request a line and prints one line for each:
 *
 *   pwnam NAME | pwuid UID | grnam NAME | grgid GID    an entry, "absent" or "error ENAME"
 *   pwent [BUFFER_SIZE] | grent [BUFFER_SIZE]          the next entry, "end" or "error ENAME"
 *   setpwent | endpwent | setgrent | endgrent          "done"
 *   groups PRIMARY_GID NAME                            the ids that getgrouplist gives
 *   glibc                                              the version of glibc in use
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char buffer[1 << 20];
static gid_t gids[1 << 16];

/* A damaged snapshot can put any byte in a field, and the reply must still split. */
static void print_field(const char *text, const char *end)
{
    for (; *text; text++)
        putchar((unsigned char)*text < ' ' || *text == ':' ? '?' : *text);
    fputs(end, stdout);
}

static void print_user(const struct passwd *user)
{
    print_field(user->pw_name, ":");
    print_field(user->pw_passwd, ":");
    printf("%u:%u:", user->pw_uid, user->pw_gid);
    print_field(user->pw_gecos, ":");
    print_field(user->pw_dir, ":");
    print_field(user->pw_shell, "");
}

static void print_group(const struct group *group)
{
    print_field(group->gr_name, ":");
    print_field(group->gr_passwd, ":");
    printf("%u:", group->gr_gid);
    for (char **member = group->gr_mem; *member; member++)
        print_field(*member, member[1] ? "," : "");
}

static void print_groups(char *argument)
{
    char *name;
    gid_t primary = strtoul(argument, &name, 10);
    int count = sizeof gids / sizeof *gids;
    if (getgrouplist(name + 1, primary, gids, &count) < 0)
        errx(1, "%d groups are too many", count);
    for (int i = 0; i < count; i++)
        printf(i ? " %u" : "%u", gids[i]);
}

static int control_listing(const char *verb)
{
    if (!strcmp(verb, "setpwent"))
        setpwent();
    else if (!strcmp(verb, "endpwent"))
        endpwent();
    else if (!strcmp(verb, "setgrent"))
        setgrent();
    else if (!strcmp(verb, "endgrent"))
        endgrent();
    else
        return 0;
    return 1;
}

static void print_entry(const char *verb, const char *key)
{
    struct passwd user_space, *user = NULL;
    struct group group_space, *group = NULL;
    unsigned long number = strtoul(key, NULL, 10);
    int listing = strstr(verb, "ent") != NULL, error;
    size_t size = listing && *key ? number : sizeof buffer;

    if (!strcmp(verb, "pwnam"))
        error = getpwnam_r(key, &user_space, buffer, size, &user);
    else if (!strcmp(verb, "pwuid"))
        error = getpwuid_r(number, &user_space, buffer, size, &user);
    else if (!strcmp(verb, "pwent"))
        error = getpwent_r(&user_space, buffer, size, &user);
    else if (!strcmp(verb, "grnam"))
        error = getgrnam_r(key, &group_space, buffer, size, &group);
    else if (!strcmp(verb, "grgid"))
        error = getgrgid_r(number, &group_space, buffer, size, &group);
    else if (!strcmp(verb, "grent"))
        error = getgrent_r(&group_space, buffer, size, &group);
    else
        errx(1, "unknown request %s", verb);

    if (user)
        print_user(user);
    else if (group)
        print_group(group);
    else if (error == 0)
        printf("absent");
    else if (error == ENOENT)
        printf(listing ? "end" : "error ENOENT");
    else if (error == ERANGE)
        printf("error ERANGE");
    else
        printf("error %d", error);
}

int main(void)
{
    char *verb = NULL;
    size_t capacity = 0;
    while (getline(&verb, &capacity, stdin) > 0) {
        verb[strcspn(verb, "\n")] = 0;
        char *argument = strchrnul(verb, ' ');
        if (*argument)
            *argument++ = 0;

        if (!strcmp(verb, "glibc"))
            fputs(gnu_get_libc_version(), stdout);
        else if (!strcmp(verb, "groups"))
            print_groups(argument);
        else if (control_listing(verb))
            printf("done");
        else
            print_entry(verb, argument);
        putchar('\n');
        fflush(stdout);
    }
    return 0;
}
