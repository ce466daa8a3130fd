/* Runs a job of the helper with its output in lines of text, for a vendor that carries only text or
 * may lose some. A line is the offset of its bytes, their CRC-32 and the bytes in base64, with
 * spaces between them; the numbers are hexadecimal. One without bytes ends the stream. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/link/inside.h"

static uint32_t crc32_of(const unsigned char *data, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
    }
    return ~crc;
}

static bool put_line(uint64_t offset, const unsigned char *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    printf("%" PRIx64 " %" PRIx32 " ", offset, crc32_of(data, size));
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? data[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            putchar_unlocked(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
    putchar('\n');
    return fflush(stdout) == 0;
}

int frame_as_text(char **argv)
{
    static char line_buffer[64 * KIB];
    unsigned char data[30 * KIB];
    int ends[2], status = 0;
    pid_t job = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (job == 0 && dup2(ends[1], STDOUT_FILENO) >= 0)
        _exit(execute(argv));
    if (job <= 0)
        return EXIT_LAUNCH_FAILED;

    uint64_t offset = 0;
    close(ends[1]);
    setvbuf(stdout, line_buffer, _IOFBF, sizeof line_buffer);
    for (ssize_t count;
         (count = read(ends[0], data, sizeof data)) > 0 && put_line(offset, data, (size_t)count);)
        offset += (uint64_t)count;
    put_line(offset, data, 0);
    close(ends[0]);
    waitpid(job, &status, 0);
    return exit_code_of(status);
}
