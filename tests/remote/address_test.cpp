// URLs go only to pure functions here: none of these addresses is ever contacted.
#include "io/http/address.h"

#include <gtest/gtest.h>

#include <map>

#include "io/base/error.h"
#include "io/open_source.h"
#include "tests/support/sandbox.h"

namespace deepwood::http {
namespace {

using Variables = std::map<std::string, std::string>;

Address resolved(std::string_view location, Variables variables = {}, const char* region = "") {
  return resolve(
      location, [&](const char* name) { return variables[name]; }, region);
}

TEST(Address, BuildsTheUrlsOfAws) {
  EXPECT_EQ(resolved("s3://b/m.wood").url, "https://b.s3.us-east-1.amazonaws.com/m.wood");
  EXPECT_EQ(resolved("s3://a.b/m", {{"AWS_DEFAULT_REGION", "eu-west-1"}}).url,
            "https://s3.eu-west-1.amazonaws.com/a.b/m");
  EXPECT_EQ(resolved("s3://b/m", {{"AWS_REGION", "cn-north-1"}, {"AWS_DEFAULT_REGION", "x"}}).url,
            "https://b.s3.cn-north-1.amazonaws.com.cn/m");
  EXPECT_EQ(resolved("s3://b/m", {{"AWS_REGION", "eu-west-1"}}, "ap-south-1").url,
            "https://b.s3.ap-south-1.amazonaws.com/m");
}

TEST(Address, PrefersTheEndpointForS3AndEscapesTheKey) {
  EXPECT_EQ(resolved("s3://b/d=1//a b+c%?#~é", {{"AWS_ENDPOINT_URL_S3", "http://127.0.0.1:9/"},
                                                {"AWS_ENDPOINT_URL", "http://127.0.0.1:8"}})
                .url,
            "http://127.0.0.1:9/b/d%3D1//a%20b%2Bc%25%3F%23~%C3%A9");
}

TEST(Address, GivesCredentialsToS3Alone) {
  const Variables keys = {{"AWS_ACCESS_KEY_ID", "id"}, {"AWS_SECRET_ACCESS_KEY", "secret"}};
  EXPECT_EQ(resolved("s3://b/m", keys).credentials.secret, "secret");
  EXPECT_EQ(resolved("https://127.0.0.1/m", keys).credentials.key_id, "");
}

TEST(Address, RefusesWhatIsMalformedWithoutRepeatingASecret) {
  const std::vector<std::pair<const char*, Variables>> cases = {
      {"s3://bucket", {}},
      {"s3://bucket/", {}},
      {"s3:///m", {}},
      {"s3://id:hush@b/m", {}},
      {"ftp://user:hush@127.0.0.1/m", {}},
      {"https://user:hush/hush@127.0.0.1/m", {}},
      {"https://user:hush?hush@127.0.0.1/m", {}},
      {"https://127.0.0.1/a b?token=hush", {}},
      {"s3://b/m", {{"AWS_REGION", "hush.test/"}}},
      {"s3://b/m", {{"AWS_ENDPOINT_URL", "hush:9000"}}},
      {"s3://b/m", {{"AWS_SECRET_ACCESS_KEY", "hush"}}},
      {"s3://b/m", {{"AWS_SESSION_TOKEN", "hush\r\nHost: x"}}},
  };
  for (const auto& [location, variables] : cases) {
    try {
      resolved(location, variables);
      ADD_FAILURE() << location;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kInvalidArgument);
      EXPECT_EQ(std::string_view(error.what()).find("hush"), std::string_view::npos) << location;
    }
  }
}

TEST(Location, TellsUrlsFromPathsAndNamesThemSafely) {
  EXPECT_FALSE(is_remote("./s3://b/m"));
  EXPECT_EQ(location_name("a@b/c?d#e"), "a@b/c?d#e");
  EXPECT_EQ(location_name("https://u:p@q@[::1]:8/a@b.wood?k=v#f"), "https://[::1]:8/a@b.wood");
  EXPECT_EQ(location_name("s3://b/a#1.wood"), "s3://b/a#1.wood");
}

TEST(Location, HasANewVersionOnceItsFileIsReplaced) {
  const test::Folder folder;
  const std::string path = folder.write("m.wood", "old");
  const std::string before = location_version(path);
  EXPECT_EQ(location_version(path), before);
  std::rename(folder.write("new", "new").c_str(), path.c_str());
  EXPECT_NE(location_version(path), before);
  EXPECT_THROW(location_version(folder / "absent"), Error);
}

}  // namespace
}  // namespace deepwood::http
