#include "cli/common/flag_values.h"

#include "config/values.h"

bool flag_read_publish(cJSON *record, const char *spec, struct error *error)
{
    struct port_pair pair, other;
    if (!value_port_pair(spec, &pair, error))
        return false;
    if (json_flag(record, "air_gap"))
        return fail_usage(error, "an air gap has no link, so no port can be published");

    AUTO_STRVEC published = {0};
    JSON_EACH (item, json_get(record, "published"))
        if (cJSON_IsString(item) && value_port_pair(item->valuestring, &other, error) &&
            other.host != pair.host)
            STRVEC_ADD(&published, item->valuestring);
    strvec_printf(&published, "%u:%u", pair.host, pair.inside);
    json_add_strv(record, "published", strvec_items(&published));
    return true;
}

bool flag_read_only(const struct config *config, strv lists, struct strvec *out,
                    struct error *error)
{
    AUTO_STRVEC listed = {0};
    for (; *lists; lists++)
        if (!string_is(*lists, "none"))
            strvec_add_split(&listed, bytes_of(*lists));
    return config_name_credentials(config, strvec_items(&listed), out, error) ||
           fail_in(error, "--only");
}

bool flag_read_expiry(const char *lifetime, millis *out, struct error *error)
{
    if (!value_duration(lifetime, out, error))
        return false;
    if (*out == 0)
        return fail_usage(error, "tokens must live longer than zero; write a duration like 2h");
    *out += clock_wall();
    return true;
}
