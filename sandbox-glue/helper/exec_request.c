#include "sandbox-glue/helper/exec_request.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/platform.h"
#include "proxy/net/link_protocol.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/mux.h"
#include "sandbox-glue/link/protocol.h"

/* Returns the kind, or -1 at the end. A NUL follows the value. */
static int next_item(struct bytes *items, struct bytes *value)
{
    int kind = bytes_peek(bytes_take(items, 1), 0);
    size_t length = 0;
    for (int i = 0; i < 4 && items->len; i++)
        length = length << 8 | (size_t)bytes_peek(bytes_take(items, 1), 0);
    if (length == 0 || length > items->len)
        return -1;
    *value = bytes_first(bytes_take(items, length), length - 1);
    return kind;
}

static bool read_items(struct exec_request *exec_request)
{
    size_t count = 0, synced = 0, probes = 0;
    struct bytes items = exec_request->items, value;
    if (!(exec_request->argv = calloc(items.len / 6 + 1, sizeof(char *))))
        return false;
    for (int kind; (kind = next_item(&items, &value)) >= 0;) {
        if (kind == EXEC_ARGUMENT)
            exec_request->argv[count++] = (char *)value.ptr;
        if (kind == EXEC_FOLDER)
            exec_request->folder = value.ptr;
        if (kind == EXEC_SYNCED_PATH)
            exec_request->synced_path = value.ptr;
        if (kind == EXEC_SYNCED && synced < MOST_SYNC_ROOTS)
            exec_request->synced[synced++] = value.ptr;
        if (kind == EXEC_PROBE && probes < MOST_PROBES)
            exec_request->probes[probes++] = value.ptr;
        if (kind == EXEC_TERMINAL)
            memcpy(&exec_request->window, value.ptr,
                   size_min(value.len, sizeof exec_request->window));
        exec_request->needs_block |= kind == EXEC_NEEDS_BLOCK;
        exec_request->has_terminal |= kind == EXEC_TERMINAL;
        exec_request->keeps_errors_apart |= kind == EXEC_ERRORS_APART;
    }
    return count > 0;
}

bool exec_request_receive(struct exec_request *exec_request)
{
    static struct mux_stream *mux_stream;
    int file = platform_memory_file();
    if (file < 0)
        return false;
    mux_open(MUX_STREAM_EXEC_REQUEST,
             (struct mux_stream_ends){-1, fcntl(file, F_DUPFD_CLOEXEC, 0), .handle = &mux_stream});
    while (mux_stream)
        if (!mux_turn(NULL, 0, -1))
            return false;

    off_t size = lseek(file, 0, SEEK_END);
    void *items = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    exec_request->items = bytes_at(items, (size_t)size);
    return items != MAP_FAILED && read_items(exec_request);
}

static bool write_file(int folder, struct bytes file)
{
    struct bytes data = bytes_from(file, strlen(file.ptr) + 1);
    int fd = openat(folder, file.ptr, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return false;
    bool is_whole = write(fd, data.ptr, data.len) == (ssize_t)data.len;
    return close(fd) == 0 && is_whole;
}

bool exec_request_write_files(const struct exec_request *exec_request, const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char *program = platform_own_path();
    bool is_written = !program || symlinkat(program, fd, HELPER_NAME) == 0;
    struct bytes items = exec_request->items, value;
    for (int kind; is_written && (kind = next_item(&items, &value)) >= 0;)
        is_written = kind != EXEC_FILE || write_file(fd, value);
    free(program);
    close(fd);
    return is_written;
}

void exec_request_set_variables(const struct exec_request *exec_request, const char *folder,
                                const char *proxy)
{
    struct bytes items = exec_request->items, value;
    for (int kind; (kind = next_item(&items, &value)) >= 0;) {
        char *entry;
        size_t size;
        FILE *out = kind == EXEC_VARIABLE ? open_memstream(&entry, &size) : NULL;
        while (out && value.len) {
            if (bytes_skip(&value, INSIDE_FOLDER "/"))
                fprintf(out, "%s/", folder);
            else if (bytes_skip(&value, LINK_PROXY))
                fputs(proxy, out);
            else
                fputc(*bytes_take(&value, 1).ptr, out);
        }
        if (out && fclose(out) == 0)
            putenv(entry);
    }
}
