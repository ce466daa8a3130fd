#include "sandbox-glue/copy/changes.h"

#include <fnmatch.h>

/* `git stash`, `reset --hard` and `clean` inside do this, and git has no way back from it. */
static bool find_undoing(const struct copy *copy, struct changes *out, struct error *error)
{
    AUTO_DIFFERENCES uncommitted = {0};
    AUTO_PATH_SET nested = {0};
    if (!copy->start || !out->files.count)
        return true;
    if (!store_compare(copy, copy->start, copy->origin, &uncommitted, error))
        return false;
    path_set_add_all(&nested, strvec_items(&copy->repositories));

    const struct difference *change = out->files.items, *end = change + out->files.count;
    for (size_t i = 0; i < uncommitted.count; i++) {
        const struct difference *own = &uncommitted.items[i];
        while (change < end && strcmp(change->path, own->path) < 0)
            change++;
        if (change < end && string_is(change->path, own->path) && own->new.mode &&
            !path_set_covers(&nested, bytes_of(own->path)) &&
            (!change->new.mode || version_equal(&change->new, &own->old)))
            path_set_add(&out->undoing, bytes_of(own->path));
    }
    return true;
}

bool changes_find(struct copy *copy, struct changes *out, struct error *error)
{
    const struct commits *commits = &out->commits;
    if (!scan_take(copy, &out->scan, error) ||
        (out->scan.tree && !store_compare(copy, copy->base, out->scan.tree, &out->files, error)))
        return false;
    commits_fetch(copy, false, &out->commits);
    if (!commits_find_unfetched(copy, &out->held_back, error) || !find_undoing(copy, out, error))
        return false;

    AUTO_PATH_SET acknowledged = {0};
    path_set_add_all(&acknowledged, strvec_items(&copy->acknowledged));
    for (strv entry = strvec_items(&out->scan.held_back); *entry; entry++)
        if (!path_set_has(&acknowledged, bytes_of(*entry)))
            STRVEC_ADD(&out->held_back, strchr(*entry, ' ') + 1);

    out->has_unapplied = out->files.count || out->held_back.count || copy->pending_to ||
                         commits->elsewhere || commits->why_unread ||
                         (commits->count && !string_is(commits->head, copy->applied_commit));
    return true;
}

void changes_free(struct changes *changes)
{
    scan_free(&changes->scan);
    commits_free(&changes->commits);
    differences_free(&changes->files);
    strvec_free(&changes->held_back);
    path_set_free(&changes->undoing);
}

bool changes_remove_if_none(const char *name)
{
    struct error stays;
    AUTO_CHANGES changes = {0};
    AUTO_COPY *copy = copy_open(name, &stays);
    return copy && !copy_is_in_use(copy) && changes_find(copy, &changes, &stays) &&
           !changes.has_unapplied && copy_remove(copy, &stays);
}

/* Each pattern matches the end of a path, from a slash on. */
static const struct {
    const char *tool;
    strv patterns;
} run_on_host[] = {
    {"git", STRV(".githooks/*", ".husky/*", "hooks/pre-*", "hooks/post-*", "hooks/commit-msg",
                 ".pre-commit-config.y*ml", "lefthook*.y*ml", ".lefthook*", ".gitattributes",
                 ".gitmodules", ".lfsconfig", "HEAD")},
    {"CI", STRV(".github/workflows/*", ".github/actions/*", ".gitlab-ci.yml", ".circleci/*",
                ".buildkite/*", ".forgejo/*", ".gitea/*", ".travis.yml", "Jenkinsfile",
                "azure-pipelines.yml", "bitbucket-pipelines.yml", ".ci/*")},
    {"your shell", STRV(".envrc", "mise.toml", ".mise.toml", ".mise/*")},
    {"your editor", STRV(".vscode/*", "*.code-workspace", ".idea/*", ".zed/*", ".devcontainer*",
                         ".dir-locals.el", ".exrc", ".nvim.lua", ".nvimrc", ".vimrc")},
    {"an agent", STRV(".claude/*", "CLAUDE*.md", ".mcp.json", ".codex/*", "AGENTS*.md", ".agents/*",
                      ".gemini/*", "GEMINI.md", ".cursor*", ".aider.conf.yml", "opencode.json*",
                      ".opencode/*", ".hermes*")},
    {"hermes-egress", STRV("hermes-egress.yaml")},
    {"a package manager", STRV("package.json", ".npmrc", ".yarnrc*", ".pnpmfile.cjs", "setup.py",
                               "*.pth", ".cargo/config*", "build.rs")},
};

const char *changes_run_by(const char *path)
{
    for (const char *end = path; end; end = strchr(end, '/'), end = end ? end + 1 : NULL)
        for (size_t i = 0; i < COUNT(run_on_host); i++)
            for (strv pattern = run_on_host[i].patterns; *pattern; pattern++)
                if (fnmatch(*pattern, end, FNM_CASEFOLD) == 0)
                    return run_on_host[i].tool;
    return NULL;
}
