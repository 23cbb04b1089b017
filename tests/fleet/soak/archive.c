/* Preloaded into a publisher, this copies each snapshot that it installs to $ARCHIVE/GENERATION.
 *
 * A publisher installs a generation only once it is in the store, and makes no other before it has.
 * So these are exactly the published ones. A test that polled for them could miss some.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void keep(const char *path, int generation)
{
    char draft[4096], final[4096];
    snprintf(draft, sizeof draft, "%s/draft", getenv("ARCHIVE"));
    snprintf(final, sizeof final, "%s/%d", getenv("ARCHIVE"), generation);
    int from = open(path, O_RDONLY), to = creat(draft, 0644);
    if (sendfile(to, from, NULL, 1 << 30) <= 0 || renameat(AT_FDCWD, draft, AT_FDCWD, final))
        abort();
    close(from);
    close(to);
}

int rename(const char *from, const char *to)
{
    const char *folder = strstr(to, "/generations/");
    if (folder && !strcmp(strrchr(to, '/'), "/snapshot"))
        keep(from, atoi(folder + strlen("/generations/")));
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
