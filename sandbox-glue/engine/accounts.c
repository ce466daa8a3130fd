#include "sandbox-glue/engine/accounts.h"

#include "base/file.h"
#include "sandbox-glue/link/helper_path.h"
#include "state/folder.h"

static bool make_files(const char *engine, const struct image *image, strv ids, strv paths)
{
    struct error error;
    AUTO_STRING *helper = helper_find(NULL, &error);
    AUTO_STRVEC argv = {0};
    AUTO_BUF output = {0};
    if (!helper)
        return false;
    STRVEC_ADD(&argv, "run", "--rm", "--network=none", "--pull=never", "--log-driver=none",
               "--entrypoint", "/helper");
    mount_add_flags(&(struct mount){.source = helper, "/helper", "ro", true}, &argv);
    STRVEC_ADD(&argv, image->id, "accounts", ids[0], ids[1]);
    if (!engine_call(engine, strvec_items(&argv), &output, &error))
        return false;

    struct bytes group = buf_view(&output), passwd = bytes_cut(&group, '\0');
    struct file_content files[] = {{paths[1], group, 0644}, {paths[0], passwd, 0644}};
    AUTO_FD lock = state_lock(&error);
    return lock >= 0 && folder_make(state_path(STATE_IMAGES), 0700, &error) &&
           files_replace(files, COUNT(files), &error);
}

void accounts_add_flags(const char *engine, const struct image *image, const char *user,
                        const struct mounts *others, struct strvec *argv)
{
    struct bytes rest = bytes_of(user), id = bytes_of(image->id);
    AUTO_STRING *uid = bytes_copy(bytes_cut(&rest, ':'));
    const char *gid = rest.len && bytes_all(rest, is_digit) ? rest.ptr : "0";
    if (!bytes_all(bytes_of(uid), is_digit) || mounts_have_target(others, "/etc") ||
        mounts_have_target(others, "/etc/passwd") || mounts_have_target(others, "/etc/group"))
        return;

    bytes_skip(&id, "sha256:");
    AUTO_STRING *passwd =
        string_format("%s/%.16s-%s-%s.passwd", state_path(STATE_IMAGES), id.ptr, uid, gid);
    AUTO_STRING *group =
        string_format("%s/%.16s-%s-%s.group", state_path(STATE_IMAGES), id.ptr, uid, gid);
    if (!file_exists(passwd) && !make_files(engine, image, STRV(uid, gid), STRV(passwd, group)))
        return;
    mount_add_flags(&(struct mount){.source = passwd, "/etc/passwd", "ro,z", true}, argv);
    mount_add_flags(&(struct mount){.source = group, "/etc/group", "ro,z", true}, argv);
}
