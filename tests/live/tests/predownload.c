// Preloaded into a predownload. It names each sync and rename on standard error, and fails syncs below SYNC_FAILS_BELOW.

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// One write for a line, so that threads do not mix theirs.
static void say(const char *format, const char *first, const char *second) {
    char line[3 * PATH_MAX];
    write(STDERR_FILENO, line, snprintf(line, sizeof line, format, first, second));
}

int fsync(int file) {
    char link[64];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    readlink(link, path, sizeof path - 1);
    const char *failing = getenv("SYNC_FAILS_BELOW");
    if (failing && strstr(path, failing) == path) {
        errno = EIO;
        return -1;
    }
    say("sync %s\n", path, "");
    return syscall(SYS_fsync, file);
}

int rename(const char *from, const char *to) {
    say("rename %s to %s\n", from, to);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
