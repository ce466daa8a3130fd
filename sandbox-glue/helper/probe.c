/* What `doctor` runs inside a container. It reports what is in reach there, in lines of text that
 * end with an empty one, and then joins its standard streams to port 443 of HOST, so that the
 * doctor's own TLS travels the way that a client's would. */
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proxy/net/link_protocol.h"
#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/helper/network_namespace.h"

static char text[MIB];

static void report(const char *kind, const char *value)
{
    printf("%s ", kind);
    for (; *value; value++)
        putchar(*value == '\n' || *value == '\r' ? ' ' : *value);
    putchar('\n');
}

static void report_file(const char *path)
{
    size_t size = read_file(path, text, sizeof text);
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        report("text", text + at);
}

/* A kernel with tunnel modules loaded puts their dormant devices into every namespace. */
static void report_interfaces(void)
{
    struct if_nameindex *all = if_nameindex();
    for (const struct if_nameindex *each = all; each && each->if_name; each++)
        if (!interface_is_down(each->if_name))
            report("interface", each->if_name);
    if (all)
        if_freenameindex(all);
}

int dial_transparent_listener(uint16_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    memcpy(&address.sin_addr, LINK_ADDRESS_BYTES, sizeof address.sin_addr);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

static void report_denial(const char *host)
{
    int fd = dial_transparent_listener(80);
    size_t filled = 0;
    if (fd < 0)
        return;
    dprintf(fd, "GET / HTTP/1.1\r\nHost: not-%s\r\nConnection: close\r\n\r\n", host);
    for (ssize_t count; (count = read(fd, text + filled, sizeof text - 1 - filled)) > 0;)
        filled += (size_t)count;
    text[filled] = '\0';
    report("denied", text);
    close(fd);
}

static bool copy(int from, int to)
{
    ssize_t count = read(from, text, sizeof text);
    return count > 0 && write(to, text, (size_t)count) == count;
}

int probe(char **argv)
{
    for (char **variable = environ; *variable; variable++)
        report("variable", *variable);
    report_file("/proc/1/environ");
    report_file("/proc/1/cmdline");
    report_interfaces();
    if (argv[0])
        report_denial(argv[0]);
    putchar('\n');
    fflush(stdout);

    int transparent_listener = argv[0] ? dial_transparent_listener(443) : -1;
    struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {transparent_listener, POLLIN, 0}};
    while (transparent_listener >= 0 && poll(fds, COUNT(fds), -1) > 0)
        if ((fds[0].revents && !copy(STDIN_FILENO, transparent_listener)) ||
            (fds[1].revents && !copy(transparent_listener, STDOUT_FILENO)))
            break;
    return 0;
}
