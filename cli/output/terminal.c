#include "cli/output/terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/mask.h"

static uint32_t take_code_point(struct bytes *text)
{
    size_t length = utf8_length(*text);
    struct bytes character = bytes_take(text, size_max(length, 1));
    uint32_t point = (uint32_t)bytes_peek(character, 0) & (length > 1 ? 0x7fU >> length : 0x7fU);
    for (size_t i = 1; i < length; i++)
        point = point << 6 | ((uint32_t)bytes_peek(character, i) & 0x3f);
    return length ? point : 0xfffd;
}

void print_json_text(struct bytes text)
{
    while (text.len) {
        uint32_t point = take_code_point(&text);
        if (point < 0x7f && (point >= ' ' || point == '\n' || point == '\t'))
            putchar((int)point);
        else if (point < 0x10000)
            printf("\\u%04x", point);
        else
            printf("\\u%04x\\u%04x", 0xd7c0 + (point >> 10), 0xdc00 + (point & 0x3ff));
    }
}

void print_json(const cJSON *json)
{
    AUTO_BUF text = {0};
    json_print(json, &text);
    print_json_text(buf_view(&text));
}

bool terminal_is_interactive(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

void terminal_end_with_reader(void)
{
    signal(SIGPIPE, SIG_DFL);
}

/* Not through stdio, whose buffer would keep a copy of a key. */
bool ask(const char *prompt, struct buf *answer, struct error *error)
{
    AUTO_BUF line = {.care = answer->care};
    fputs(prompt, stdout);
    fflush(stdout);

    while (!bytes_ends(buf_view(&line), "\n")) {
        ssize_t count = read(STDIN_FILENO, buf_reserve(&line, 1), 1);
        if (count == 0 || (count < 0 && errno != EINTR)) {
            putchar('\n');
            return fail(error, "the input ended, so nothing was changed");
        }
        buf_commit(&line, count > 0);
    }
    buf_clear(answer);
    buf_add(answer, bytes_trim(buf_view(&line)));
    return true;
}

static const int fatal[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};
static struct termios usual_mode;

static void restore_mode_and_die(int number)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &usual_mode);
    signal(number, SIG_DFL);
    raise(number);
}

static bool change_mode(tcflag_t off, tcflag_t on, struct error *error)
{
    if (tcgetattr(STDIN_FILENO, &usual_mode) != 0)
        return fail_errno(error, "cannot hide what you type");

    struct termios mode = usual_mode;
    mode.c_lflag = (mode.c_lflag & ~off) | on;
    mode.c_cc[VMIN] = 1;
    for (size_t i = 0; i < COUNT(fatal); i++)
        signal(fatal[i], restore_mode_and_die);
    tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    return true;
}

void terminal_restore(void)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &usual_mode);
    for (size_t i = 0; i < COUNT(fatal); i++)
        signal(fatal[i], SIG_DFL);
}

bool ask_hidden(const char *prompt, struct buf *answer, struct error *error)
{
    if (!change_mode(ECHO, ECHONL, error))
        return false;
    bool answered = ask(prompt, answer, error);
    terminal_restore();
    return answered;
}

bool terminal_take_keys(struct error *error)
{
    return change_mode(ECHO | ICANON, 0, error);
}

void terminal_drop_keys(void)
{
    tcflush(STDIN_FILENO, TCIFLUSH);
}

/* An arrow key or a paste comes as several bytes, of which any could be a letter. */
int terminal_await_key(millis patience)
{
    unsigned char typed[KIB];
    fflush(stdout);
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, (int)patience) <= 0)
        return 0;
    ssize_t count = read(STDIN_FILENO, typed, sizeof typed);
    if (count <= 0 || typed[0] == usual_mode.c_cc[VEOF])
        return EOF;
    return count == 1 || (count == 2 && typed[1] == '\n') ? typed[0] : 0;
}

bool ask_yes_no(const char *question, bool usual, bool *answer, struct error *error)
{
    AUTO_STRING *prompt = string_format("%s [%s] ", question, usual ? "Y/n" : "y/N");
    AUTO_BUF typed = {0};
    while (ask(prompt, &typed, error)) {
        struct bytes word = buf_view(&typed);
        *answer = word.len ? bytes_is_nocase(word, "y") || bytes_is_nocase(word, "yes") : usual;
        if (*answer || word.len == 0 || bytes_is_nocase(word, "n") || bytes_is_nocase(word, "no"))
            return true;
        puts("Answer y or n.");
    }
    return false;
}

bool ask_number(const char *question, size_t most, size_t usual, size_t *answer,
                struct error *error)
{
    AUTO_STRING *prompt = string_format("%s [%zu] ", question, usual);
    AUTO_BUF typed = {0};
    while (ask(prompt, &typed, error)) {
        uint64_t number = usual;
        if (buf_len(&typed) == 0 ||
            (bytes_to_number(buf_view(&typed), 10, most, &number) && number)) {
            *answer = (size_t)number;
            return true;
        }
        printf("Answer with a number from 1 to %zu.\n", most);
    }
    return false;
}
