/* Looks in all maps from several threads and forked children while generations are swapped, and exits
 * with an error at the first wrong answer.
 *
 *   crowd USERS
 *
 * User N is "userN", with uid and gid 10000 + N, and is a member of group "all", 20000. Its gecos
 * is the number of the generation, and its shell ends with that number. Its hash is "$6$" and
 * that number, which is also the day of its last change. Netgroup "all" has the triple
 * (NUMBER,userN,) for each user.
 *
 * A line of input is the number of a generation that has been installed. The reply, "seen", comes
 * when every thread has done a whole round since. After "stop" the threads end, and the process
 * stays to be inspected.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <grp.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <shadow.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

enum { FIRST_ID = 10000, ALL_GID = 20000, BUFFER_SIZE = 1 << 16 };

struct worker {
    void (*round)(void);
    pthread_t thread;
    atomic_int finished_round_since;
};

static int users;
static atomic_int installed, stopping;

#define REQUIRE(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

/* Returns the user's generation. */
static int check_user(const struct passwd *user, int oldest_allowed)
{
    int generation = atoi(user->pw_gecos);
    REQUIRE(user->pw_uid == (uid_t)FIRST_ID + atoi(user->pw_name + strlen("user")));
    REQUIRE(user->pw_gid == user->pw_uid);
    REQUIRE(atoi(user->pw_shell + strlen("/bin/sh")) == generation);
    REQUIRE(generation >= oldest_allowed);
    return generation;
}

static void look_up_users(void)
{
    char buffer[BUFFER_SIZE], name[32];
    struct passwd space, *user;
    for (int number = 0, newest = 0; number < users; number++) {
        int oldest_allowed = installed;
        snprintf(name, sizeof name, "user%d", number);
        if (number % 2)
            getpwnam_r(name, &space, buffer, sizeof buffer, &user);
        else
            getpwuid_r(FIRST_ID + number, &space, buffer, sizeof buffer, &user);
        REQUIRE(user && !strcmp(user->pw_name, name));
        newest = check_user(user, newest > oldest_allowed ? newest : oldest_allowed);
    }
}

static void look_up_groups(void)
{
    char buffer[BUFFER_SIZE];
    struct group space, *group;
    getgrgid_r(ALL_GID, &space, buffer, sizeof buffer, &group);
    REQUIRE(group && !strcmp(group->gr_name, "all"));
    for (int member = 0; member < users; member++)
        REQUIRE(group->gr_mem[member] && !strncmp(group->gr_mem[member], "user", strlen("user")));
    REQUIRE(!group->gr_mem[users]);

    gid_t gids[4];
    int count = 4;
    REQUIRE(getgrouplist("user0", FIRST_ID, gids, &count) == 2 && gids[1] == ALL_GID);
}

static void list_users(void)
{
    int oldest_allowed = installed, count = 0, first = 0;
    setpwent();
    for (struct passwd *user; (user = getpwent()); count++) {
        int generation = check_user(user, oldest_allowed);
        if (count == 0)
            first = generation;
        REQUIRE(generation == first);
    }
    endpwent();
    REQUIRE(count == users);
}

static void list_groups(void)
{
    setgrent();
    struct group *group = getgrent();
    REQUIRE(group && group->gr_gid == ALL_GID && strlen(group->gr_mem[users - 1]));
    REQUIRE(!getgrent());
    endgrent();
}

static void check_shadow(const struct spwd *entry, int oldest_allowed)
{
    REQUIRE(entry && !strncmp(entry->sp_namp, "user", strlen("user")));
    REQUIRE(atoi(entry->sp_pwdp + strlen("$6$")) == entry->sp_lstchg);
    REQUIRE(entry->sp_lstchg >= oldest_allowed && entry->sp_expire == -1);
}

static void look_up_shadow(void)
{
    char buffer[BUFFER_SIZE];
    struct spwd space, *entry;
    int oldest_allowed = installed;
    getspnam_r("user1", &space, buffer, sizeof buffer, &entry);
    check_shadow(entry, oldest_allowed);
}

static void list_shadows(void)
{
    int oldest_allowed = installed, count = 0;
    setspent();
    for (struct spwd *entry; (entry = getspent()); count++)
        check_shadow(entry, oldest_allowed);
    endspent();
    REQUIRE(count == users);
}

static void walk_netgroup(void)
{
    int oldest_allowed = installed, count = 0, first = 0;
    REQUIRE(setnetgrent("all"));
    for (char *host, *user, *domain; getnetgrent(&host, &user, &domain); count++) {
        if (count == 0)
            first = atoi(host);
        REQUIRE(atoi(host) == first && first >= oldest_allowed && strlen(user) && !domain);
    }
    REQUIRE(count == users);
    /* A walk that is given up must be freed too. */
    REQUIRE(setnetgrent("all"));
    endnetgrent();
    REQUIRE(innetgr("all", NULL, "user1", NULL) && !innetgr("none", NULL, "user1", NULL));
}

static void use_other_maps(void)
{
    list_groups();
    look_up_shadow();
    list_shadows();
    walk_netgroup();
}

/* memcheck sees a byte written beyond a block of the heap, and not one beyond an array. */
#define SQUEEZE(type, call, key)                                           \
    for (int size = 1, error = ERANGE; error; size += 1 + size / 64) {     \
        struct type space, *found;                                         \
        char *buffer = malloc(size);                                       \
        error = call(key, &space, buffer, size, &found);                   \
        REQUIRE(error == ERANGE || found);                                 \
        free(buffer);                                                      \
    }

static void look_up_with_short_buffers(void)
{
    SQUEEZE(passwd, getpwnam_r, "user1");
    SQUEEZE(group, getgrnam_r, "all");
    SQUEEZE(spwd, getspnam_r, "user1");
}

/* The child does not list: glibc's own lock on the listing may have been held at the fork. */
static void look_up_in_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        /* What the other threads held is lost with them. */
        VALGRIND_CLO_CHANGE("--leak-check=no");
        look_up_users();
        look_up_groups();
        look_up_shadow();
        _exit(0);
    }
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    while (!stopping) {
        int generation = installed;
        worker->round();
        worker->finished_round_since = generation;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static struct worker workers[] = {
        {.round = look_up_users}, {.round = look_up_users},    {.round = look_up_groups},
        {.round = list_users},    {.round = look_up_in_child}, {.round = use_other_maps},
        {.round = look_up_with_short_buffers},
    };
    struct worker *end = workers + sizeof workers / sizeof *workers;
    char line[32];

    REQUIRE(argc == 2);
    users = atoi(argv[1]);
    setlinebuf(stdout);
    /* glibc loads a module under locks that a fork must not catch. */
    look_up_users();
    look_up_groups();
    use_other_maps();
    for (struct worker *worker = workers; worker < end; worker++)
        REQUIRE(pthread_create(&worker->thread, NULL, work, worker) == 0);

    while (fgets(line, sizeof line, stdin) && strcmp(line, "stop\n")) {
        installed = atoi(line);
        for (struct worker *worker = workers; worker < end; worker++)
            while (worker->finished_round_since != installed)
                usleep(200);
        puts("seen");
    }

    stopping = 1;
    for (struct worker *worker = workers; worker < end; worker++)
        pthread_join(worker->thread, NULL);
    look_up_users();
    puts("stopped");
    getchar();
    return 0;
}
