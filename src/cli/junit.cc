#include "cli/junit.h"

#include "base/text.h"
#include "cli/markup.h"

namespace runnel::cli {
namespace {

std::string case_xml(const CaseResult& result) {
  const std::string start =
      fmt::format(R"(    <testcase classname="runnel.{}" name="{}" file="{}" time="{:.3f}")", xml_text(result.device),
                  xml_text(result.name), xml_text(result.model), result.seconds);
  if (result.status == Status::kPassed) return start + "/>\n";
  return fmt::format("{0}>\n      <{1} message=\"{2}\">{2}</{1}>\n    </testcase>\n", start,
                     result.status == Status::kFailed ? "failure" : "skipped", xml_text(result.message));
}

}  // namespace

std::string junit_xml(const TestReport& report) {
  double seconds = 0;
  for (const CaseResult& result : report.cases) seconds += result.seconds;
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="runnel" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                     report.cases.size(), report.count(Status::kFailed), report.count(Status::kSkipped), seconds,
                     join(report.cases, "", case_xml));
}

}  // namespace runnel::cli
