// Preloaded into a console. Once the file FLAG exists, its monotonic clock is 31 minutes ahead.

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    int error = errno;
    if (result == 0 && clock == CLOCK_MONOTONIC && access(FLAG, F_OK) == 0) {
        time->tv_sec += 31 * 60;
    }
    errno = error;
    return result;
}
