#include "cli/setup/protect_places.h"

#include "tokens/kinds/kind.h"

static const struct kind {
    const char *key; /* under `in` */
    size_t offset;
    /* A server that expects no key in such a place may store what stands there, or log it. So it is
     * inherited only if all of the credential's hosts have it. */
    bool needs_every_host;
} kinds[] = {
    {"headers", offsetof(struct places, headers), false},
    {"query", offsetof(struct places, query), true},
    {"path", offsetof(struct places, path), true},
    {"body", offsetof(struct places, body), true},
    {"subprotocol", offsetof(struct places, subprotocol), true},
};

static strv places_of(const struct places *places, const struct kind *kind)
{
    return *(const strv *)(const void *)((const char *)places + kind->offset);
}

static bool is_listed(strv list, const char *place)
{
    for (; list && *list; list++)
        if (bytes_is_nocase(bytes_of(*list), place))
            return true;
    return false;
}

static void add_known_places(const char *pattern, const struct kind *kind, struct strvec *out)
{
    for (size_t i = 0; i < catalogue_size; i++) {
        const struct provider *provider = &catalogue[i];
        for (strv host = provider->hosts; host && *host; host++) {
            bool is_meant = kind->needs_every_host ? string_is(pattern, *host)
                                                   : host_name_matches(pattern, *host);
            strv place = is_meant ? places_of(&provider->places, kind) : NULL;
            for (; place && *place; place++)
                if (!is_listed(strvec_items(out), *place))
                    STRVEC_ADD(out, *place);
        }
    }
}

static bool suits_every_host(const struct credential *credential, const struct kind *kind,
                             const char *place)
{
    for (size_t i = 0; i < credential->hosts.count; i++) {
        AUTO_STRVEC known = {0};
        add_known_places(credential->hosts.items[i].name, kind, &known);
        if (!is_listed(strvec_items(&known), place))
            return false;
    }
    return true;
}

static void list_places(const struct credential *credential, strv hosts, const struct kind *kind,
                        struct strvec *out)
{
    AUTO_STRVEC known = {0};
    struct host host;
    for (; *hosts; hosts++)
        if (host_parse_pattern(bytes_of(*hosts), &host) &&
            !(credential->provider && provider_has_host(credential->provider, &host)))
            add_known_places(host.name, kind, &known);

    strvec_add_all(out, places_of(&credential->places, kind));
    for (strv place = strvec_items(&known); *place; place++)
        if (!is_listed(strvec_items(out), *place) &&
            (!kind->needs_every_host || suits_every_host(credential, kind, *place)))
            STRVEC_ADD(out, *place);
}

bool inherit_places(struct config_edit *edit, const char *name, strv hosts, struct strvec *notes,
                    struct error *error)
{
    AUTO_CONFIG *config = config_edit_result(edit, error);
    if (!config)
        return false;

    const struct credential *credential = config_credential(config, bytes_of(name));
    AUTO_BUF map = {0};
    bool has_grown = false;
    for (const struct kind *kind = kinds; kind < kinds + COUNT(kinds); kind++) {
        AUTO_STRVEC places = {0};
        list_places(credential, hosts, kind, &places);
        has_grown |= places.count > strv_count(places_of(&credential->places, kind));
        if (places.count) {
            buf_printf(&map, "%s%s: ", buf_len(&map) ? ", " : "{", kind->key);
            yaml_write_list(strvec_items(&places), &map);
        }
    }
    if (!has_grown || !key_kind_is_static(credential->kind))
        return true;

    buf_add_byte(&map, '}');
    strvec_printf(notes, "The catalogue knows where a key goes there, so it has `in: %s`.",
                  buf_string(&map));
    return yaml_edit_set(&edit->doc, STRV("credentials", name, "in"), buf_string(&map), error);
}
