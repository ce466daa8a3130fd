#include "proxy/content/git_push.h"

#include "proxy/policy/scope.h"

enum { LENGTH_DIGITS = 4, LONGEST_LINE = 65520, LONGEST_REF = 1024, BAND_SIZE = 990 };

static bool take_id(struct bytes *line, struct bytes *id)
{
    *id = bytes_take_while(line, is_hex);
    return id->len == 40 || id->len == 64;
}

static bool is_zero(int c)
{
    return c == '0';
}

static bool is_ref_byte(int c)
{
    return c > ' ' && c != 0x7f && !is_one_of(c, "\\:?[^~*");
}

static const char *judge_ref(const struct git_rule *rule, struct bytes ref, struct bytes new_id)
{
    if (bytes_all(new_id, is_zero))
        return "deleting is not granted";
    if (!bytes_skip(&ref, "refs/heads/"))
        return "only branches can be pushed";
    for (strv branch = rule->branches; branch && *branch; branch++)
        if (path_matches(bytes_of(*branch), ref))
            return NULL;
    return "this branch is not granted";
}

static void read_capabilities(struct git_push *push, struct bytes list)
{
    while (list.len) {
        struct bytes name = bytes_take_until(&list, " \t\n\r=");
        bytes_take(&list, 1);
        push->has_options |= bytes_is(name, "push-options");
        push->wants_report |= bytes_starts(name, "report-status");
        push->wants_side_band |= bytes_starts(name, "side-band");
    }
}

static bool read_command(struct git_push *push, const struct git_rule *rule, struct bytes line)
{
    struct bytes old_id, new_id;
    if (bytes_skip(&line, "shallow "))
        return take_id(&line, &old_id) && line.len == 0;
    if (!take_id(&line, &old_id) || !bytes_skip(&line, " ") || !take_id(&line, &new_id) ||
        !bytes_skip(&line, " "))
        return false;

    struct bytes ref = bytes_cut(&line, '\0');
    if (ref.len == 0 || ref.len > LONGEST_REF || !bytes_all(ref, is_ref_byte) ||
        bytes_has(ref, "..") || bytes_has(ref, "//"))
        return false;
    const char *cause = judge_ref(rule, ref, new_id);
    read_capabilities(push, line);
    push->cause = push->cause ? push->cause : cause;
    buf_printf(&push->report, "%.*s%c%s%c", BYTES_ARG(ref), 0, cause ? cause : "", 0);
    return true;
}

/* With one of these, GitLab merges the branch, and Gitea makes the repository public. */
static bool acts_beyond_branch(struct bytes option)
{
    struct bytes name = bytes_trim(bytes_cut(&option, '='));
    if (bytes_skip_nocase(&name, "merge_request.") || bytes_skip_nocase(&name, "mr."))
        return !strv_has(STRV("create", "target", "title", "description", "draft", "label"), name);
    return bytes_skip_nocase(&name, "repo.");
}

static bool fail_reading(struct git_push *push)
{
    push->cause = "its commands are signed, malformed or longer than 1 MiB";
    return push->is_malformed = true;
}

bool git_push_read(struct git_push *push, const struct git_rule *rule, struct bytes body,
                   bool is_whole)
{
    struct bytes rest = bytes_from(body, push->offset), digits, line;
    for (uint64_t length; bytes_read(&rest, LENGTH_DIGITS, &digits);) {
        if (!bytes_to_number(digits, 16, LONGEST_LINE, &length) ||
            (length && length <= LENGTH_DIGITS) || push->offset + length > LARGEST_PUSH_COMMANDS)
            return fail_reading(push);
        if (!bytes_read(&rest, length ? length - LENGTH_DIGITS : 0, &line))
            break;
        push->offset = body.len - rest.len;
        line.len -= bytes_ends(line, "\n");

        if (length == 0 && (push->is_in_options || !push->has_options))
            return true;
        if (length == 0)
            push->is_in_options = true;
        else if (!push->is_in_options && !read_command(push, rule, line))
            return fail_reading(push);
        else if (push->is_in_options && !push->cause && acts_beyond_branch(line))
            push->cause = "a push option would act beyond the branch";
    }
    return is_whole && fail_reading(push);
}

static void add_line(struct bytes start, struct bytes rest, struct buf *out)
{
    buf_printf(out, "%04zx", LENGTH_DIGITS + start.len + rest.len);
    buf_add(out, start);
    buf_add(out, rest);
}

static void add_band(const char *band, struct bytes data, struct buf *out)
{
    while (data.len)
        add_line(bytes_of(band), bytes_take(&data, BAND_SIZE), out);
}

static void write_report(const struct git_push *push, struct buf *out)
{
    add_line(BYTES("unpack ok\n"), NO_BYTES, out);
    for (struct bytes rest = buf_view(&push->report); rest.len;) {
        struct bytes ref = bytes_cut(&rest, '\0'), cause = bytes_cut(&rest, '\0');
        AUTO_STRING *line = string_format("%.*s hermes-egress: %s\n", BYTES_ARG(ref),
                                          cause.len ? cause.ptr : "the whole push was refused");
        add_line(BYTES("ng "), bytes_of(line), out);
    }
    buf_add_text(out, "0000");
}

bool git_push_respond(const struct git_push *push, const struct refusal *refusal,
                      struct own_response *out)
{
    AUTO_BUF report = {0};
    AUTO_BUF bands = {0};
    if (!push->wants_report || push->is_malformed)
        return false;

    AUTO_STRING *remark =
        string_format("hermes-egress (%s): %s\n", refusal_name(refusal->code), refusal->message);
    write_report(push, &report);
    add_band("\2", bytes_of(remark), &bands);
    add_band("\1", buf_view(&report), &bands);
    buf_add_text(&bands, "0000");
    refusal_respond_with(refusal, 200, "application/x-git-receive-pack-result",
                         push->wants_side_band ? &bands : &report, out);
    return true;
}

void git_push_free(struct git_push *push)
{
    buf_free(&push->report);
}
