#include "cli/common/flag_values.h"

#include "config/values.h"

bool flag_read_publish(struct sandbox_spec *spec, const char *ports, struct error *error)
{
    struct port_pair pair, other;
    if (!value_port_pair(ports, &pair, error))
        return false;
    if (spec->is_air_gap)
        return fail_usage(error, "an air gap has no link, so no port can be published");

    AUTO_STRVEC published = {0};
    for (strv item = strvec_items(&spec->published); *item; item++)
        if (value_port_pair(*item, &other, error) && other.host != pair.host)
            STRVEC_ADD(&published, *item);
    strvec_printf(&published, "%u:%u", pair.host, pair.inside);
    strvec_assign(&spec->published, strvec_items(&published));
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
