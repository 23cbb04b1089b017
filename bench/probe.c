/* Time libc's account lookups one call at a time, and check each answer.
 *
 * Reads batches from standard input (a `struct batch`, then its questions) and answers each with
 * one line: calls made, wrong answers, index of the first wrong one, median and total nanoseconds.
 * probe.py is the other end.
 */
#define _GNU_SOURCE
#include <err.h>
#include <grp.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Pages of the buffer cost nothing until an answer reaches them. */
enum { BUFFER_SIZE = 128 << 20, MAX_THREADS = 8, USUAL_GROUPS = 64 };

/* UNTIL_RIGHT asks each question again until it gets its answer. UNTIL_TOLD goes round and round
 * the questions until one more byte arrives. */
enum mode { ONCE, UNTIL_RIGHT, UNTIL_TOLD };
enum { RETRY_MICROSECONDS = 1000 };

struct batch {
    char operation[20];
    uint32_t mode, threads, questions;
    uint64_t budget_ns;
};

/* A digest is the sum of the CRC-32s of an answer's parts, so their order does not matter. */
struct question {
    char name[32];
    uint32_t id, groups;
    uint64_t digest;
};

/* Makes one call, stores its duration, and tells whether the answer was right. */
typedef bool operation(const struct question *question, char *buffer, uint64_t *ns);

struct worker {
    pthread_t thread;
    operation *call;
    enum mode mode;
    const struct question *questions;
    size_t count, calls, wrong, first_wrong;
    uint64_t deadline, *samples;
    char *buffer;
};

static uint32_t crc_table[256];
static atomic_bool is_told;

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) err(2, "calloc");
    return memory;
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

#define TIMED(ns, statement)      \
    do {                          \
        uint64_t started = now(); \
        statement;                \
        *(ns) = now() - started;  \
    } while (0)

static void fill_crc_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t value = byte;
        for (int bit = 0; bit < 8; bit++) value = value >> 1 ^ (value & 1 ? 0xedb88320 : 0);
        crc_table[byte] = value;
    }
}

static uint32_t crc(uint32_t seed, const char *text) {
    uint32_t value = ~seed;
    while (*text) value = crc_table[(value ^ (unsigned char)*text++) & 0xff] ^ value >> 8;
    return ~value;
}

/* Chained, so that text in the wrong field is noticed. Peers differ in the password field. */
static uint64_t user_digest(const struct passwd *user) {
    uint32_t value = crc(user->pw_uid, user->pw_name);
    value = crc(value ^ user->pw_gid, user->pw_gecos);
    return crc(crc(value ^ 1, user->pw_dir) ^ 2, user->pw_shell);
}

static uint64_t group_digest(const struct group *group) {
    uint64_t sum = crc(group->gr_gid, group->gr_name);
    for (char **member = group->gr_mem; *member; member++) sum += crc(0, *member);
    return sum;
}

static bool user_by_name(const struct question *question, char *buffer, uint64_t *ns) {
    struct passwd user, *found;
    TIMED(ns, getpwnam_r(question->name, &user, buffer, BUFFER_SIZE, &found));
    return found && user_digest(found) == question->digest;
}

static bool user_by_uid(const struct question *question, char *buffer, uint64_t *ns) {
    struct passwd user, *found;
    TIMED(ns, getpwuid_r(question->id, &user, buffer, BUFFER_SIZE, &found));
    return found && user_digest(found) == question->digest;
}

static bool missing_user(const struct question *question, char *buffer, uint64_t *ns) {
    struct passwd user, *found;
    int error;
    TIMED(ns, error = getpwnam_r(question->name, &user, buffer, BUFFER_SIZE, &found));
    return !error && (found ? user_digest(found) : 0) == question->digest;
}

static bool group_by_gid(const struct question *question, char *buffer, uint64_t *ns) {
    struct group group, *found;
    TIMED(ns, getgrgid_r(question->id, &group, buffer, BUFFER_SIZE, &found));
    return found && group_digest(found) == question->digest;
}

static bool groups_of_user(const struct question *question, char *buffer, uint64_t *ns) {
    gid_t *gids = (gid_t *)buffer;
    int room = question->groups < USUAL_GROUPS ? USUAL_GROUPS : (int)question->groups, count;
    uint64_t sum = 0;
    TIMED(ns, count = getgrouplist(question->name, question->id, gids, &room));
    for (int i = 0; i < count; i++) sum += crc(gids[i], "gid");
    return sum == question->digest;
}

/* The next entry overwrites the last, so the digests fall inside the timed part. */
static bool all_users(const struct question *question, char *buffer, uint64_t *ns) {
    struct passwd user, *found;
    uint64_t sum = 0, started = now();
    setpwent();
    while (!getpwent_r(&user, buffer, BUFFER_SIZE, &found)) sum += user_digest(found);
    endpwent();
    *ns = now() - started;
    return sum == question->digest;
}

/* Runs `id NAME` with its output in the buffer, and tells whether it succeeded. */
static bool run_id(const char *name, char *buffer) {
    char *arguments[] = {"id", (char *)name, NULL}, *environment[] = {NULL};
    posix_spawn_file_actions_t actions;
    int ends[2], status;
    pid_t child;
    if (pipe(ends) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) ||
        posix_spawn(&child, "/usr/bin/id", &actions, NULL, arguments, environment))
        errx(2, "cannot start id");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    size_t length = 0;
    for (ssize_t got; (got = read(ends[0], buffer + length, BUFFER_SIZE - 1 - length)) > 0;)
        length += (size_t)got;
    buffer[length] = '\0';
    close(ends[0]);
    return waitpid(child, &status, 0) == child && status == 0;
}

static bool id_process(const struct question *question, char *buffer, uint64_t *ns) {
    bool succeeded;
    uint64_t sum = 0;
    TIMED(ns, succeeded = run_id(question->name, buffer));
    for (char *word; (word = strsep(&buffer, " ,=\n"));) sum += crc(0, word);
    return succeeded && sum == question->digest;
}

static operation *find_operation(const char *name) {
    static const struct {
        const char *name;
        operation *call;
    } operations[] = {
        {"getpwnam", user_by_name}, {"getpwuid", user_by_uid},        {"miss", missing_user},
        {"getgrgid", group_by_gid}, {"getgrouplist", groups_of_user}, {"getpwent", all_users},
        {"id", id_process},
    };
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (!strcmp(operations[i].name, name)) return operations[i].call;
    errx(2, "unknown operation %s", name);
}

static void *work(void *argument) {
    /* A local copy keeps two workers' counters off one cache line. */
    struct worker worker = *(struct worker *)argument;
    size_t place = 0;
    do {
        /* Copied before the timer starts, so that fetching the key is not counted. */
        struct question question = worker.questions[place];
        uint64_t ns;
        bool is_right;
        while (!(is_right = worker.call(&question, worker.buffer, &ns)) &&
               worker.mode == UNTIL_RIGHT)
            usleep(RETRY_MICROSECONDS);
        if (!is_right && !worker.wrong++) worker.first_wrong = place;
        worker.samples[place++] = ns;
        worker.calls++;
        if (place == worker.count && worker.mode == UNTIL_TOLD && !is_told) place = 0;
    } while (place < worker.count && now() < worker.deadline);
    struct worker *shared = argument;
    shared->calls = worker.calls;
    shared->wrong = worker.wrong;
    shared->first_wrong = worker.first_wrong;
    return NULL;
}

/* The cores of a virtual machine differ in speed, so worker N always gets the Nth one. */
static void start_pinned(struct worker *worker, size_t index) {
    cpu_set_t allowed, chosen;
    if (sched_getaffinity(0, sizeof allowed, &allowed)) err(2, "sched_getaffinity");
    size_t skip = index % (size_t)CPU_COUNT(&allowed), cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || skip--) cpu++;
    CPU_ZERO(&chosen);
    CPU_SET(cpu, &chosen);
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) ||
        pthread_attr_setaffinity_np(&attributes, sizeof chosen, &chosen) ||
        pthread_create(&worker->thread, &attributes, work, worker))
        errx(2, "cannot start a thread");
    pthread_attr_destroy(&attributes);
}

static int ascending(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void answer(const struct batch *batch, const struct question *questions, char **buffers) {
    struct worker workers[MAX_THREADS];
    size_t share = batch->questions / batch->threads, calls = 0, kept = 0, wrong = 0, first_wrong = 0;
    uint64_t *samples = allocate(batch->questions, sizeof *samples), started = now();
    is_told = false;
    for (size_t i = 0; i < batch->threads; i++) {
        workers[i] = (struct worker){
            .call = find_operation(batch->operation),
            .mode = batch->mode,
            .questions = questions + i * share,
            .count = share,
            .deadline = started + batch->budget_ns,
            .samples = samples + i * share,
            .buffer = buffers[i],
        };
        start_pinned(&workers[i], i);
    }
    if (batch->mode == UNTIL_TOLD) getchar();
    is_told = true;
    for (size_t i = 0; i < batch->threads; i++) pthread_join(workers[i].thread, NULL);
    uint64_t total = now() - started;

    for (size_t i = 0; i < batch->threads; i++) {
        size_t more = workers[i].calls < share ? workers[i].calls : share;
        memmove(samples + kept, workers[i].samples, more * sizeof *samples);
        kept += more;
        if (!wrong) first_wrong = i * share + workers[i].first_wrong;
        calls += workers[i].calls;
        wrong += workers[i].wrong;
    }
    qsort(samples, kept, sizeof *samples, ascending);
    printf("%zu %zu %zu %ju %ju\n", calls, wrong, first_wrong, (uintmax_t)samples[kept / 2],
           (uintmax_t)total);
    fflush(stdout);
    free(samples);
}

int main(void) {
    char *buffers[MAX_THREADS];
    for (size_t i = 0; i < MAX_THREADS; i++) buffers[i] = allocate(BUFFER_SIZE, 1);
    fill_crc_table();
    for (struct batch batch; fread(&batch, sizeof batch, 1, stdin) == 1;) {
        if (!batch.threads || batch.threads > MAX_THREADS || batch.questions < batch.threads)
            errx(2, "cannot share %u questions among %u threads", batch.questions, batch.threads);
        struct question *questions = allocate(batch.questions, sizeof *questions);
        if (fread(questions, sizeof *questions, batch.questions, stdin) != batch.questions)
            errx(2, "the batch was cut short");
        answer(&batch, questions, buffers);
        free(questions);
    }
    return 0;
}
