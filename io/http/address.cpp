#include "io/http/address.h"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <new>

#include "io/base/error.h"
#include "io/base/location.h"
#include "io/base/size.h"

namespace deepwood::http {
namespace {

constexpr std::string_view kS3 = "s3://";
constexpr std::string_view kHostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-";

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string first_set(const Environment& environment, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = environment(name); !value.empty()) return value;
  }
  return {};
}

template <class Number>
Number number(const Environment& environment, const char* name, Number unset, Number least,
              Number most) {
  const std::string text = environment(name);
  if (text.empty()) return unset;
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || *end != '\0' || !(value >= least && value <= most)) {
    fail(ErrorKind::kInvalidArgument, "{} is \"{}\", not a number from {} to {}", name, text, least,
         most);
  }
  return value;
}

// Empty if the URL is malformed or lacks that part.
std::string part_of(const std::string& url, CURLUPart part) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (!parsed) throw std::bad_alloc();
  char* text = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_NON_SUPPORT_SCHEME) ==
      CURLUE_OK) {
    curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT);
  }
  const CurlText owned(text, curl_free);
  return owned ? owned.get() : "";
}

bool is_http(const std::string& url) {
  const std::string scheme = part_of(url, CURLUPART_SCHEME);
  return scheme == "http" || scheme == "https";
}

std::string escaped(std::string_view text) {
  if (text.empty()) return {};
  const CurlText result(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())),
                        curl_free);
  if (!result) throw std::bad_alloc();
  return result.get();
}

// libcurl signs the path as it is sent, and S3 checks it with all but the slashes escaped.
std::string escaped_key(std::string_view key) {
  std::string path;
  for (size_t slash = 0; (slash = key.find('/')) != key.npos; key.remove_prefix(slash + 1)) {
    path += escaped(key.substr(0, slash)) + '/';
  }
  return path + escaped(key);
}

std::string bucket_url(std::string_view bucket, std::string_view region,
                       const Environment& environment) {
  std::string endpoint = first_set(environment, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (!endpoint.empty()) {
    if (!is_http(endpoint) || endpoint.find_first_of("?#@") != endpoint.npos) {
      fail(ErrorKind::kInvalidArgument,
           "AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL is not a URL like https://host:port");
    }
    if (endpoint.ends_with('/')) endpoint.pop_back();
    return fmt::format("{}/{}", endpoint, bucket);
  }
  const std::string host =
      fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
  // The certificate's wildcard covers one label, so not a name with dots.
  if (bucket.find_first_not_of(kHostCharacters) == bucket.npos) {
    return fmt::format("https://{}.{}", bucket, host);
  }
  return fmt::format("https://{}/{}", host, bucket);
}

Credentials read_credentials(const Environment& environment) {
  const auto read = [&](const char* name) {
    std::string value = environment(name);
    if (std::ranges::any_of(value, [](unsigned char c) { return c <= ' '; })) {
      fail(ErrorKind::kInvalidArgument, "{} holds a space or a line break; remove it", name);
    }
    return value;
  };
  Credentials found{read("AWS_ACCESS_KEY_ID"), read("AWS_SECRET_ACCESS_KEY"),
                    read("AWS_SESSION_TOKEN")};
  if (found.key_id.empty() != found.secret.empty()) {
    fail(ErrorKind::kInvalidArgument,
         "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; set both or neither");
  }
  return found.key_id.empty() ? Credentials{} : found;
}

void resolve_s3(Address& address, std::string_view path, const Environment& environment) {
  const size_t slash = path.find('/');
  const std::string_view bucket = path.substr(0, slash);
  if (bucket.empty() || escaped(bucket) != bucket || slash == path.npos ||
      slash + 1 == path.size()) {
    fail(ErrorKind::kInvalidArgument, "{}: an object in S3 is written s3://BUCKET/KEY",
         address.name);
  }
  if (address.region.empty()) {
    address.region = first_set(environment, {"AWS_REGION", "AWS_DEFAULT_REGION"});
  }
  if (address.region.empty()) address.region = "us-east-1";
  if (!is_region(address.region)) {
    fail(ErrorKind::kInvalidArgument,
         "AWS_REGION or AWS_DEFAULT_REGION is not a region's name, such as eu-west-1");
  }
  address.url = fmt::format("{}/{}", bucket_url(bucket, address.region, environment),
                            escaped_key(path.substr(slash + 1)));
  address.credentials = read_credentials(environment);
  if (std::string own = environment("AWS_CA_BUNDLE"); !own.empty()) address.ca_bundle = own;
}

}  // namespace

Settings read_settings(const Environment& environment) {
  Settings settings;
  settings.connections =
      number<size_t>(environment, "DEEPWOOD_HTTP_CONNECTIONS", settings.connections, 1, 256);
  settings.attempts =
      number<size_t>(environment, "DEEPWOOD_HTTP_ATTEMPTS", settings.attempts, 1, 100);
  using Seconds = std::chrono::duration<double>;
  settings.timeout = std::chrono::ceil<std::chrono::milliseconds>(Seconds(number(
      environment, "DEEPWOOD_HTTP_TIMEOUT", Seconds(settings.timeout).count(), 0.01, 3600.)));
  settings.cache_folder = environment("DEEPWOOD_CACHE_DIR");
  if (const std::string size = environment("DEEPWOOD_CACHE_SIZE"); !size.empty()) {
    try {
      settings.cache_size = parse_size(size);
    } catch (const Error& error) {
      fail(error.kind(), "DEEPWOOD_CACHE_SIZE: {}", error.what());
    }
  }
  return settings;
}

Address resolve(std::string_view location, const Environment& environment,
                std::string_view region) {
  Address address;
  address.name = location_name(location);
  address.ca_bundle = first_set(environment, {"CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  if (location.starts_with(kS3)) {
    address.region = region;
    resolve_s3(address, location.substr(kS3.size()), environment);
    return address;
  }
  address.url = location;
  if (!is_http(address.url)) {
    fail(ErrorKind::kInvalidArgument,
         "{}: not a well-formed https://, http:// or s3:// URL (a space is written %20)",
         address.name);
  }
  return address;
}

bool is_region(std::string_view text) {
  return !text.empty() && text.size() < 64 &&
         text.find_first_not_of(kHostCharacters) == std::string_view::npos;
}

std::string server_of(const std::string& url) {
  return part_of(url, CURLUPART_HOST) + ':' + part_of(url, CURLUPART_PORT);
}

Address with_version_id(Address address, std::string_view id) {
  address.url += "?versionId=" + escaped(id);
  return address;
}

}  // namespace deepwood::http
