// As a program written for DLR would, this classifies one input with the artifact in the current folder.
#include <dlr.h>
#include <dlr_common.h>

int main() {
  const std::string graph = dlr::LoadFileToString("compiled_model.json");
  const std::string parameters = dlr::LoadFileToString("compiled.params", std::ios::in | std::ios::binary);
  const std::vector<DLRModelElem> elements = {
      {DLRModelElemType::TVM_GRAPH, nullptr, graph.c_str(), 0},
      {DLRModelElemType::TVM_PARAMS, nullptr, parameters.data(), parameters.size()},
      {DLRModelElemType::TVM_LIB, "compiled.so", nullptr, 0},
  };
  const std::vector<int64_t> shape = {1, 4};
  const std::vector<float> input = {1, 7, 3, 4};
  int32_t best = -1;

  DLRModelHandle model = nullptr;
  if (CreateDLRModelFromModelElem(&model, elements.data(), elements.size(), 1, 0) != 0 ||
      SetDLRInput(&model, "x", shape.data(), input.data(), 2) != 0 || RunDLRModel(&model) != 0 ||
      GetDLROutput(&model, 0, &best) != 0) {
    LOG(FATAL) << DLRGetLastError() << std::endl;
  }
  LOG(INFO) << "class " << best;
  return DeleteDLRModel(&model);
}
