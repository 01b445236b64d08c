#include "server/notifications/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formats/text.hpp"
#include "os/run_program.hpp"
#include "server/base/common_settings.hpp"

namespace bursar {
namespace {

std::vector<WebhookAddress> read_allowed_urls(const YamlSection& section) {
  std::vector<WebhookAddress> allowed;
  for (const std::string& url : section.words("allow")) {
    auto address = WebhookAddress::parse(url);
    if (!address || address->has_query) {
      section.refuse("allow", fmt::format("{} is not a plain address; write one such as https://chat.example/hooks",
                                          in_quotes(url)));
    }
    allowed.push_back(std::move(*address));
  }
  return allowed;
}

std::vector<std::string> read_sendmail(const YamlSection& mail) {
  std::vector<std::string> command = configured_command(mail, "sendmail");
  if (!command.empty() && !mail.is_list("sendmail")) {
    command.back() += R"( "$@")";  // A line for the shell gets sendmail's arguments too.
    command.emplace_back("sendmail");
  }
  if (!command.empty()) return command;
  // An ordinary user's PATH lacks its usual place.
  for (const char* name : {"sendmail", "/usr/sbin/sendmail"}) {
    if (const auto found = find_program(name)) return {*found};
  }
  return {};
}

}  // namespace

NotificationSettings read_notification_settings(const YamlSection& root) {
  const YamlSection mail = root.section("mail");
  NotificationSettings settings{.allowed_urls = read_allowed_urls(root.section("webhooks")),
                                .sendmail = read_sendmail(mail),
                                .from = mail.text("from").value_or(""),
                                .domain = mail.text("domain").value_or(""),
                                .allowed_domains = mail.words("allow")};
  if (!settings.from.empty() && !is_mail_address(settings.from))
    mail.refuse("from", "must be an address alone, such as bursar@lab.example");
  const auto check_domain = [&](std::string_view key, const std::string& domain) {
    if (!is_mail_address("name@" + domain))
      mail.refuse(key, in_quotes(domain) + " is not a domain; write one such as lab.example");
  };
  if (!settings.domain.empty()) check_domain("domain", settings.domain);
  for (const std::string& domain : settings.allowed_domains) check_domain("allow", domain);
  return settings;
}

std::optional<std::string> NotificationSettings::objection_to(std::string_view address) const {
  if (is_url(address)) {
    const auto url = WebhookAddress::parse(address);
    if (url && std::ranges::any_of(allowed_urls, [&](const WebhookAddress& each) { return each.covers(*url); }))
      return std::nullopt;
    return std::string{kUrlNotAllowed};
  }
  if (!is_mail_address(address)) {
    return fmt::format("{} is neither a mail address nor a URL: write one such as ana@lab.example", in_quotes(address));
  }
  if (sendmail.empty())
    return "the server has no sendmail: ask an administrator to install one, or to set mail.sendmail";
  const std::size_t at = address.find('@');
  const auto is_its_domain = [&](const std::string& each) { return same_ignoring_case(each, address.substr(at + 1)); };
  if (allowed_domains.empty() || at == std::string_view::npos || std::ranges::any_of(allowed_domains, is_its_domain))
    return std::nullopt;
  return fmt::format("mail may go only to {}: use an address there, or ask an administrator",
                     fmt::join(allowed_domains, ", "));
}

std::string NotificationSettings::full_address(std::string_view address) const {
  return domain.empty() || is_url(address) || address.contains('@') ? std::string{address}
                                                                    : fmt::format("{}@{}", address, domain);
}

}  // namespace bursar
