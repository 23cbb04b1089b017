/* Calls the module's initgroups_dyn the way glibc does, but with any size and limit.
 *
 *   initgroups NAME SIZE LIMIT PRIMARY_GID [EARLIER_GID...]
 *
 * Prints the status, the size that the list has afterwards, and the list.
 */
#include <dlfcn.h>
#include <err.h>
#include <malloc.h>
#include <nss.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc < 5 || argc - 4 > atol(argv[2]))
        errx(64, "usage: initgroups NAME SIZE LIMIT PRIMARY_GID [EARLIER_GID...]");
    void *module = dlopen("libnss_whosit.so.2", RTLD_NOW);
    if (!module)
        errx(1, "%s", dlerror());
    nss_initgroups_dyn *initgroups_dyn = dlsym(module, "_nss_whosit_initgroups_dyn");
    if (!initgroups_dyn)
        errx(1, "%s", dlerror());

    long used = 0, size = atol(argv[2]), limit = atol(argv[3]);
    gid_t *gids = malloc(size * sizeof *gids);
    for (int i = 4; i < argc; i++)
        gids[used++] = atol(argv[i]);

    int error = 0;
    enum nss_status status = initgroups_dyn(argv[1], gids[0], &used, &size, &gids, limit, &error);
    if (used > size || malloc_usable_size(gids) < size * sizeof *gids)
        errx(1, "%ld of %ld ids are used, in %zu bytes", used, size, malloc_usable_size(gids));

    printf("%d %ld", status, size);
    for (long i = 0; i < used; i++)
        printf(" %u", gids[i]);
    putchar('\n');
    free(gids);
    return 0;
}
