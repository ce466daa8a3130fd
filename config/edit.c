#include "config/edit.h"

#include "base/encoding.h"
#include "base/file.h"
#include "state/folder.h"

static const char starting_text[] =
    "# The policy of hermes-egress. After an edit, run `hermes-egress reload`.\n"
    "# Sandboxes reach the hosts of `credentials` and of `allow`, and nothing else.\n"
    "version: 1\n";

/* The state's lock is let go while the daemon judges an edit, and the turn is kept until the end.
 */
bool config_edit_begin(struct config_edit *edit, struct error *error)
{
    const char *path = state_path(STATE_CONFIG);
    edit->turn = state_await_turn(error);
    edit->lock = edit->turn < 0 ? -1 : state_lock(error);
    if (edit->lock < 0 || !file_read_optional(path, LARGEST_CONFIG, &edit->original, error))
        return false;

    bool is_new = buf_len(&edit->original) == 0;
    edit->before =
        config_parse(is_new ? bytes_of(starting_text) : buf_view(&edit->original), path, error);
    if (!edit->before)
        return false;
    edit->doc.file = path;
    buf_add(&edit->doc.text, edit->before->text);
    return true;
}

bool config_edit_begin_existing(struct config_edit *edit, struct error *error)
{
    return config_edit_begin(edit, error) &&
           (buf_len(&edit->original) ||
            fail(error, "there is no config yet; run `hermes-egress setup` first"));
}

bool config_edit_add_credential(struct config_edit *edit, const char *name, strv hosts,
                                bool optional, struct error *error)
{
    AUTO_BUF list = {0};
    yaml_write_list(hosts, &list);

    struct yaml_text *doc = &edit->doc;
    return yaml_edit_set(doc, STRV("credentials", name), "", error) &&
           (strv_count(hosts) == 0 ||
            yaml_edit_set(doc, STRV("credentials", name, "hosts"), buf_string(&list), error)) &&
           (!optional || yaml_edit_set(doc, STRV("credentials", name, "optional"), "true", error));
}

bool config_edit_add_allowance(struct config_edit *edit, const struct host *host, bool read_only,
                               struct error *error)
{
    AUTO_BUF item = {0};
    buf_add_text(&item, read_only ? "{host: " : "");
    yaml_write_scalar(bytes_of(host_format(host).text), &item);
    buf_add_text(&item, read_only ? ", methods: [GET, HEAD], git_fetch: true}" : "");
    return yaml_edit_append(&edit->doc, STRV("allow"), buf_string(&item), error);
}

struct config *config_edit_result(const struct config_edit *edit, struct error *error)
{
    struct config *config = config_parse(buf_view(&edit->doc.text), edit->doc.file, error);
    if (!config)
        error_add_context(error, "nothing was changed, as the config would become invalid");
    return config;
}

bool config_edit_save(const struct config_edit *edit, struct error *error)
{
    AUTO_CONFIG *result = config_edit_result(edit, error);
    if (!result)
        return false;
    if (buf_len(&edit->original) && bytes_equal(result->text, edit->before->text))
        return true;

    AUTO_BUF file = {0};
    text_restore(result->text, buf_view(&edit->original), &file);
    if (buf_len(&file) > LARGEST_CONFIG)
        return fail_usage(error, "%s would grow past its limit of 1 MiB", edit->doc.file);
    return file_replace(edit->doc.file, buf_view(&file), 0600, error);
}

bool config_edit_undo(const struct config_edit *edit, struct error *error)
{
    AUTO_FD lock = state_lock(error);
    return lock >= 0 && file_replace(edit->doc.file, buf_view(&edit->original), 0600, error);
}

void config_edit_unlock(struct config_edit *edit)
{
    release_fd(&edit->lock);
}

void config_edit_end(struct config_edit *edit)
{
    config_edit_unlock(edit);
    release_fd(&edit->turn);
    buf_free(&edit->original);
    buf_free(&edit->doc.text);
    config_release(&edit->before);
}
