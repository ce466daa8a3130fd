#include "sandbox-glue/workspace/regular_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

/* A running sandbox can replace the file between a check and an open(). O_PATH holds on to the
 * file without opening it, so the one that is checked is the one that is read. */
bool regular_file_read(const char *path, size_t limit, struct buf *out)
{
    struct stat status;
    AUTO_FD held = open(path, O_PATH | O_CLOEXEC);
    if (held < 0 || fstat(held, &status) != 0 || !S_ISREG(status.st_mode))
        return false;

    AUTO_STRING *same = string_format("/proc/self/fd/%d", held);
    AUTO_FD fd = open(same, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 && fd_read(fd, limit, out);
}
