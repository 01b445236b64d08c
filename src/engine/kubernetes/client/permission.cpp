#include "engine/kubernetes/client/permission.hpp"

#include <fmt/core.h>

#include "engine/kubernetes/objects/field.hpp"
#include "formats/text.hpp"

namespace bursar::kube {

Answer ask_permission(Connection& connection, const std::string& user, const Action& action) {
  // A name from a token or a sign-on proxy must not pass for a service account or a component.
  const bool reserved = user.empty() || user.starts_with("system:");
  if (!reserved) {
    json::value review;
    at_path(review, "spec.user") = user;
    at_path(review, "spec.groups").emplace_array().emplace_back("system:authenticated");
    at_path(review, "spec.resourceAttributes") = json::object{{"verb", action.verb},
                                                              {"group", action.group},
                                                              {"resource", action.resource},
                                                              {"subresource", action.subresource},
                                                              {"namespace", action.ns}};
    Answer answer = connection.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", to_text(review));
    if (!answer.ok()) return answer;
    const json::value verdict = parse_json(answer.body, kDeepestObject);
    if (Field{verdict}["status"]["allowed"].flag()) return answer;
  }
  return {.status = Answer::kForbidden,
          .problem = fmt::format(
              "Kubernetes does not let the user {} {} {}{}{} in the namespace {}; ask for a RoleBinding there",
              in_quotes(user), action.verb, action.resource, action.subresource.empty() ? "" : "/", action.subresource,
              action.ns)};
}

}  // namespace bursar::kube
