#include "sandbox-glue/workspace/regular_file.h"

#include "base/file.h"
#include "base/platform.h"

bool regular_file_read(const char *path, size_t limit, struct buf *out)
{
    AUTO_FD fd = platform_open_regular(path);
    return fd >= 0 && fd_read(fd, limit, out);
}
