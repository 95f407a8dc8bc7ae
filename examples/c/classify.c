/* Draws a stroke, and asks the model in ../digits which digit it is. */
#include <runnel/runnel.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSide = 28 };

static void check(runnel_status status) {
  if (status == RUNNEL_OK) return;
  fprintf(stderr, "%s\n", runnel_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: classify digits.onnx\n");
    return 2;
  }
  float pixels[kSide][kSide] = {{0}};
  for (int row = 4; row < 24; ++row) pixels[row][13] = pixels[row][14] = 1;

  runnel_model* model;
  runnel_value* image;
  runnel_outputs* outputs;
  check(runnel_load(argv[1], &(runnel_load_options){.threads = 2}, &model));
  check(runnel_tensor_view(RUNNEL_FLOAT32, (int64_t[]){1, 1, kSide, kSide}, 4, pixels, sizeof pixels, &image));
  check(runnel_model_run(model, &(runnel_input){"image", image}, 1, NULL, &outputs));

  const runnel_value* probabilities;
  runnel_tensor tensor;
  check(runnel_outputs_find(outputs, "probabilities", &probabilities));
  check(runnel_value_tensor(probabilities, &tensor));
  const float* scores = tensor.data;
  size_t best = 0;
  for (size_t digit = 1; digit < tensor.count; ++digit) {
    if (scores[digit] > scores[best]) best = digit;
  }
  printf("It is a %zu\n", best);

  runnel_outputs_free(outputs);
  runnel_value_free(image);
  runnel_model_free(model);
  return 0;
}
