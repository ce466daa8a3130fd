/* The questions of `setup`. */
#include <stdio.h>

#include "cli/output/terminal.h"
#include "cli/setup/setup.h"
#include "state/folder.h"

/* Whether the answer picks the candidate that has this number; false in `*valid` for nonsense. */
static bool picks(struct bytes answer, const struct findings *findings,
                  const struct candidate *candidate, size_t number, bool *valid)
{
    if (bytes_is_nocase(answer, "all") || bytes_is_nocase(answer, "none"))
        return bytes_is_nocase(answer, "all");

    bool picked = false;
    for (; answer.len; bytes_take(&answer, 1)) {
        struct bytes word = bytes_take_until(&answer, ", ");
        uint64_t typed = 0;
        if (word.len && !(bytes_to_number(word, 10, findings->candidates.count, &typed) && typed))
            *valid = false;
        picked |= typed == number;
    }
    return *valid ? picked : candidate->is_chosen;
}

bool wizard_choose_keys(struct findings *findings, struct error *error)
{
    AUTO_BUF usual = {0};
    size_t number = 0;
    puts("Keys found:");
    LIST_EACH (struct candidate, candidate, &findings->candidates, node) {
        printf("  %2zu) ", ++number);
        candidate_print(candidate);
        if (candidate->is_chosen)
            buf_printf(&usual, "%s%zu", buf_len(&usual) ? "," : "", number);
    }

    puts("\nA sandbox never sees a key that you pick, but it can use it through its token.");
    AUTO_STRING *prompt = string_format("Which should sandboxes use? (numbers, all or none) [%s] ",
                                        buf_len(&usual) ? buf_string(&usual) : "none");
    AUTO_BUF answer = {0};
    while (ask(prompt, &answer, error)) {
        bool valid = true;
        number = 0;
        LIST_EACH (struct candidate, candidate, &findings->candidates, node)
            if (buf_len(&answer))
                candidate->is_chosen =
                    picks(buf_view(&answer), findings, candidate, ++number, &valid);
        if (valid)
            return true;
        printf("Answer with numbers from 1 to %zu, or all, or none.\n", findings->candidates.count);
    }
    return false;
}

bool wizard_choose_claude(struct findings *findings, struct error *error)
{
    struct candidate *subscription = findings_chosen(findings, CLAUDE_SUBSCRIPTION);
    struct candidate *key = findings_chosen(findings, CLAUDE_KEY);
    if (!subscription || !key)
        return true;

    size_t number;
    printf(
        "\nYou have a Claude subscription and an API key. A client that sees both bills the key.\n"
        "  1) The subscription (%s)\n  2) The API key (%s)\n  3) Both; `run --only` then picks "
        "one\n",
        subscription->name, key->name);
    if (!ask_number("Which should sandboxes get?", 3, 1, &number, error))
        return false;
    subscription->is_chosen = number != 2;
    key->is_chosen = number != 1;
    return true;
}

static bool choose_provider(const struct provider **chosen, struct error *error)
{
    size_t count = 0, number;
    for (size_t i = 0; i < catalogue_size; i++)
        if (catalogue[i].serves_models && catalogue[i].hosts) {
            printf("  %2zu) %-22s", count + 1, catalogue[i].title);
            fputs(++count % 3 ? "" : "\n", stdout);
        }
    fputs(count % 3 ? "\n" : "", stdout);
    if (!ask_number("Which provider do you use?", count, 1, &number, error))
        return false;

    for (*chosen = catalogue;; ++*chosen)
        if ((*chosen)->serves_models && (*chosen)->hosts && --number == 0)
            return true;
}

/* People paste what they copied: a line of a .env file, a header's value, or a key in quotes. */
static struct bytes bare_key(struct bytes pasted, const char *name)
{
    bytes_skip(&pasted, "export ");
    struct bytes rest = pasted;
    if (bytes_skip(&rest, name) && (bytes_take_while(&rest, is_blank), bytes_skip(&rest, "=")))
        pasted = bytes_trim(rest);

    int quote = bytes_peek(pasted, 0);
    if (pasted.len >= 2 && is_one_of(quote, "'\"") && bytes_peek(pasted, pasted.len - 1) == quote)
        pasted = bytes_from(bytes_first(pasted, pasted.len - 1), 1);
    bytes_skip_nocase(&pasted, "Bearer ");
    return bytes_trim(pasted);
}

/* A gateway's keys look as it likes. */
static bool check_pasted(const struct provider *provider, const struct endpoint *endpoint,
                         struct bytes key, struct error *error)
{
    return key_check(key, error) &&
           (!provider->prefixes || endpoint->hosts.count || catalogue_prefix(key).len ||
            fail(error, "keys of %s start with %s", provider->title, provider->prefixes[0]));
}

bool wizard_enter_key(const struct sources *sources, struct findings *findings, struct error *error)
{
    const struct provider *provider;
    printf("No keys were found in %s or in this shell.\n\n", state_path(HERMES_DOTENV));
    if (!choose_provider(&provider, error))
        return false;

    const char *name = provider->variables[0];
    AUTO_ENDPOINT endpoint = {0};
    endpoint_find(sources, provider, &endpoint);
    if (!endpoint_check(&endpoint, name, false, error)) {
        strvec_printf(&findings->held_back, "%s: add it to %s first. %s", name,
                      state_path(HERMES_DOTENV), error->text);
        return true;
    }

    AUTO_STRING *prompt = string_format("Paste your %s (it stays hidden; Enter skips): ", name);
    AUTO_BUF pasted = GUARDED_BUF;
    while (ask_hidden(prompt, &pasted, error)) {
        struct bytes key = bare_key(buf_view(&pasted), name);
        if (buf_len(&pasted) == 0)
            return true;
        if (check_pasted(provider, &endpoint, key, error)) {
            struct candidate *candidate = findings_add(findings, provider, name, key);
            candidate->is_chosen = candidate->is_to_be_saved = true;
            candidate->endpoint = endpoint;
            endpoint = (struct endpoint){0};
            return true;
        }
        printf("That cannot be used: %s.\n", error->text);
    }
    return false;
}

bool wizard_offer_saving(struct findings *findings, struct error *error)
{
    LIST_EACH (struct candidate, candidate, &findings->candidates, node) {
        if (!candidate->is_chosen || candidate->in_dotenv || candidate->in_bitwarden ||
            candidate->project_file || candidate->is_to_be_saved)
            continue;
        printf("\n%s is only in this shell, so a daemon that starts elsewhere will lack it.\n",
               candidate->name);
        AUTO_STRING *question = string_format("Save it to %s?", state_path(HERMES_DOTENV));
        if (!ask_yes_no(question, false, &candidate->is_to_be_saved, error))
            return false;
    }
    return true;
}

bool wizard_choose_reach(enum reach *reach, struct error *error)
{
    puts("\nWhat else may sandboxes reach?\n"
         "  1) Nothing. The safest, but no package can be installed until you allow its host.\n"
         "  2) The web, read-only (GET and HEAD). Enough to install packages and read pages.\n"
         "     The risk: injected code can still leak data in the URLs that it asks for.\n"
         "  3) The open web. The risk: injected code can upload anything that the sandbox can\n"
         "     read, to anywhere. Your keys and your private network stay out of its reach.");
    size_t number;
    if (!ask_number("Choose", REACH_OPEN, REACH_NOTHING, &number, error))
        return false;
    *reach = (enum reach)number;
    return true;
}
