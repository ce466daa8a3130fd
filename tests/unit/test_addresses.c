/* Which addresses may be dialled. These are values only: nothing here opens a socket. */
#include "proxy/policy/addresses.h"
#include "unit.h"

static struct address address_of(const char *text)
{
    struct address address;
    expect(address_parse(bytes_of(text), &address), "%s is not an address", text);
    return address;
}

/* The ends of each range, and the metadata services within them. */
static const char *const special_v4[] = {
    "0.0.0.0",         "0.255.255.255",   "10.0.0.0",        "10.255.255.255",  "100.64.0.0",
    "100.100.100.200", "100.127.255.255", "127.0.0.1",       "127.255.255.255", "168.63.129.16",
    "169.254.0.0",     "169.254.169.254", "169.254.255.255", "172.16.0.0",      "172.31.255.255",
    "192.0.0.192",     "192.0.2.1",       "192.88.99.1",     "192.168.0.0",     "192.168.255.255",
    "198.18.0.0",      "198.19.255.255",  "198.51.100.1",    "203.0.113.1",     "224.0.0.0",
    "240.0.0.1",       "255.255.255.255",
};

/* Their neighbours. */
static const char *const public_v4[] = {
    "1.0.0.0",         "9.255.255.255",   "11.0.0.0",        "100.63.255.255",  "100.128.0.0",
    "126.255.255.255", "128.0.0.0",       "168.63.129.17",   "169.253.255.255", "169.255.0.0",
    "172.15.255.255",  "172.32.0.0",      "192.167.255.255", "192.169.0.0",     "198.17.255.255",
    "198.20.0.0",      "223.255.255.255",
};

static void expect_public(const char *text, bool wanted)
{
    struct address address = address_of(text);
    expect(address_is_public(&address) == wanted, "%s counts as %spublic", text,
           wanted ? "not " : "");
}

static void expect_in_every_wrapping(const char *v4, bool wanted)
{
    struct address address = address_of(v4);
    const uint8_t *ip = address.ip + 12;
    AUTO_STRING *mapped = string_format("::ffff:%s", v4);
    AUTO_STRING *nat64 = string_format("64:ff9b::%s", v4);
    AUTO_STRING *six_to_four =
        string_format("2002:%02x%02x:%02x%02x::1", ip[0], ip[1], ip[2], ip[3]);
    for (strv text = STRV(v4, mapped, nat64, six_to_four); *text; text++)
        expect_public(*text, wanted);
}

TEST(special_ranges_are_not_public_even_mapped_or_in_nat64_or_6to4)
{
    for (size_t i = 0; i < COUNT(special_v4); i++)
        expect_in_every_wrapping(special_v4[i], false);
}

TEST(their_neighbours_are_public_in_the_same_wrappings)
{
    for (size_t i = 0; i < COUNT(public_v4); i++)
        expect_in_every_wrapping(public_v4[i], true);
}

TEST(odd_spellings_are_judged_by_their_value)
{
    static const char *const rows[] = {"2130706433", "0x7f.1",     "017700000001", "127.1",
                                       "0",          "0xa9fea9fe", "169.254.43518"};
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_public(rows[i], false);
}

TEST(only_global_unicast_ipv6_is_public)
{
    static const char *const special[] = {"::",
                                          "::1",
                                          "::127.0.0.1",
                                          "::ffff:0:127.0.0.1",
                                          "64:ff9b:1::1",
                                          "100::1",
                                          "2001::1",
                                          "2001:1ff::1",
                                          "2001:db8::1",
                                          "3fff::1",
                                          "4000::1",
                                          "fc00::1",
                                          "fd00:ec2::254",
                                          "fe80::1",
                                          "fec0::1",
                                          "ff02::1"};
    static const char *const global[] = {"2001:200::1", "2001:db9::1", "2600::1", "2a00::1"};
    for (size_t i = 0; i < COUNT(special); i++)
        expect_public(special[i], false);
    for (size_t i = 0; i < COUNT(global); i++)
        expect_public(global[i], true);
}

TEST(a_range_ends_at_its_prefix_length)
{
    static const struct {
        const char *range, *address;
        bool contains;
    } rows[] = {
        {"198.18.0.0/15", "198.19.255.255", true},
        {"198.18.0.0/15", "198.20.0.0", false},
        {"10.0.0.1", "10.0.0.1", true},
        {"10.0.0.1", "10.0.0.2", false},
        {"0.0.0.0/0", "10.0.0.1", true},
        {"0.0.0.0/0", "::1", false},
        {"fc00::/7", "fdff::1", true},
        {"fc00::/7", "fe00::1", false},
    };
    static const char *const bad[] = {"10/8",   "10.0.0.0/33", "10.0.0.0/",
                                      "::/129", "a.test/8",    "010.0.0.0/8"};
    struct cidr range;
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct address address = address_of(rows[i].address);
        assert_true(cidr_parse(bytes_of(rows[i].range), &range));
        expect(cidr_contains(&range, &address) == rows[i].contains, "%s in %s", rows[i].address,
               rows[i].range);
    }
    for (size_t i = 0; i < COUNT(bad); i++)
        expect(!cidr_parse(bytes_of(bad[i]), &range), "<%s> was accepted", bad[i]);
}

TEST(vetting_keeps_public_and_excepted_addresses_in_order)
{
    AUTO_CONFIG *config = config_of("upstream: {allow_cidrs: [10.1.0.0/16]}");
    struct host host = host_of("a.test:443");
    struct addresses list = {{address_of("127.0.0.1"), address_of("10.1.0.1"),
                              address_of("10.2.0.1"), address_of("11.0.0.1")},
                             4};
    struct refusal refusal;
    assert_true(addresses_vet(config, &host, &list, &refusal));
    assert_int_equal(list.count, 2);
    assert_string_equal(address_format_ip(&list.items[0]).text, "10.1.0.1");
    assert_string_equal(address_format_ip(&list.items[1]).text, "11.0.0.1");
}

TEST(a_vpn_answer_is_refused_with_the_address_and_the_setting)
{
    AUTO_CONFIG *config = config_of("");
    struct host host = host_of("a.test:443");
    struct addresses list = {{address_of("198.18.0.7")}, 1};
    struct refusal refusal;
    assert_false(addresses_vet(config, &host, &list, &refusal));
    assert_int_equal(list.count, 0);
    assert_int_equal(refusal.code, REFUSAL_ADDRESS_NOT_ALLOWED);
    expect_part("address", refusal.message, "198.18.0.7");
    expect_part("setting", refusal.message, "upstream.allow_cidrs");
}

TEST(the_most_specific_connect_to_entry_wins)
{
    AUTO_CONFIG *config = config_of("upstream:\n  connect_to:\n"
                                    "    '*.x.a.test': 127.0.0.2\n"
                                    "    '*.a.test': localhost:1\n"
                                    "    y.x.a.test: '[::1]:3'\n"
                                    "    y.x.a.test:80: 127.0.0.4:4\n");
    static const char *const rows[][2] = {
        {"b.a.test:443", "127.0.0.1:1"}, {"b.x.a.test:8443", "127.0.0.2:8443"},
        {"y.x.a.test:443", "[::1]:3"},   {"y.x.a.test:80", "127.0.0.4:4"},
        {"a.test:443", "none"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct host host = host_of(rows[i][0]);
        struct address to;
        struct address_text got = addresses_pinned(config, &host, &to)
                                      ? address_format(&to)
                                      : (struct address_text){"none"};
        expect_text(rows[i][0], bytes_of(got.text), rows[i][1]);
    }
}

TEST(a_denied_range_beats_every_exception_and_holds_in_every_wrapping)
{
    static const struct {
        const char *denied, *address;
        bool is_kept;
    } rows[] = {
        {"11.0.0.0/8", "11.2.3.4", false},
        {"11.0.0.0/8", "12.0.0.0", true},
        {"11.0.0.0/8", "::ffff:11.2.3.4", false},
        {"11.0.0.0/8", "64:ff9b::b02:304", false},
        {"11.0.0.0/8", "2002:b02:304::", false},
        {"10.1.0.0/16", "10.1.0.1", false},
        {"10.1.0.0/16", "10.2.0.1", true},
        {"::/0", "2600::1", false},
        {"::/0", "11.2.3.4", true},
        {"0.0.0.0/0", "2600::1", true},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_STRING *text = string_format(
            "upstream: {allow_cidrs: [10.0.0.0/8], deny_cidrs: [\"%s\"]}", rows[i].denied);
        AUTO_CONFIG *config = config_of(text);
        struct addresses addresses = {{address_of(rows[i].address)}, 1};
        struct refusal refusal;
        bool is_kept =
            addresses_vet(config, &(struct host){.name = "a.test"}, &addresses, &refusal);
        expect(is_kept == rows[i].is_kept, "%s under %s", rows[i].address, rows[i].denied);
        if (!is_kept)
            expect_part(rows[i].address, refusal.message, "upstream.deny_cidrs");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(special_ranges_are_not_public_even_mapped_or_in_nat64_or_6to4),
        cmocka_unit_test(their_neighbours_are_public_in_the_same_wrappings),
        cmocka_unit_test(odd_spellings_are_judged_by_their_value),
        cmocka_unit_test(only_global_unicast_ipv6_is_public),
        cmocka_unit_test(a_range_ends_at_its_prefix_length),
        cmocka_unit_test(vetting_keeps_public_and_excepted_addresses_in_order),
        cmocka_unit_test(a_vpn_answer_is_refused_with_the_address_and_the_setting),
        cmocka_unit_test(a_denied_range_beats_every_exception_and_holds_in_every_wrapping),
        cmocka_unit_test(the_most_specific_connect_to_entry_wins),
    };
    core_init();
    return cmocka_run_group_tests_name("addresses", tests, NULL, NULL);
}
