// Finds the id, the method and the payload of a line with simdjson. Each function returns null, or
// the message of an error. The parsers are reused, and the line is parsed where it lies.

#include <bit>
#include <cstdint>
#include <string_view>

#include <simdjson.h>

using namespace simdjson;

enum class Kind : uint8_t { absent, json, text, integer, large_integer, real, other };

struct Found {
    Kind kind;
    const char *text;
    uint64_t number;
};

static ondemand::parser on_demand_parser;
static dom::parser dom_parser;

static Found *place_of(std::string_view key, Found *found) {
    if (key == "id") return &found[0];
    if (key == "method") return &found[1];
    if (key == "params" || key == "result" || key == "error") return &found[2];
    return nullptr;
}

extern "C" const char *parse_on_demand(const char *line, size_t length, Found *found) try {
    ondemand::document document = on_demand_parser.iterate(line, length, length + SIMDJSON_PADDING);
    for (ondemand::field field : document.get_object()) {
        if (Found *place = place_of(field.escaped_key(), found)) {
            std::string_view json = field.value().raw_json();
            *place = {Kind::json, json.data(), json.size()};
        }
    }
    return nullptr;
} catch (const simdjson_error &error) {
    return error_message(error.error());
}

static Found describe(dom::element value) {
    switch (value.type()) {
    case dom::element_type::STRING: {
        std::string_view text = value;
        return {Kind::text, text.data(), text.size()};
    }
    case dom::element_type::INT64:
        return {Kind::integer, nullptr, std::bit_cast<uint64_t>(int64_t(value))};
    case dom::element_type::UINT64:
        return {Kind::large_integer, nullptr, uint64_t(value)};
    case dom::element_type::DOUBLE:
        return {Kind::real, nullptr, std::bit_cast<uint64_t>(double(value))};
    default:
        return {Kind::other, nullptr, 0};
    }
}

extern "C" const char *parse_dom(const char *line, size_t length, Found *found) try {
    dom::object object = dom_parser.parse(line, length, false);
    for (auto [key, value] : object) {
        if (Found *place = place_of(key, found)) *place = describe(value);
    }
    return nullptr;
} catch (const simdjson_error &error) {
    return error_message(error.error());
}
