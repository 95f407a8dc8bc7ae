"""The manual's samples, run in a folder that has the files which they name.

Blocks fenced as `py` need what a test cannot count on, such as a GPU, and are left out.
"""

import re
import shlex

import numpy as np
import pytest

from support import BUILD, DIGITS, ROOT, command, identity, run_process, run_python, save
from tvm_artifacts import write

pytestmark = pytest.mark.any_isa

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

# What stands for the reader's own files.
PUBLIC_FILES = {
    "cat.jpg": "samples/cat_chelsea.png",
    "codec.tflite": "tflite/lyra_quantizer_two_signatures.tflite",
    "imagenet_labels.txt": "samples/imagenet_labels.txt",
    "mobilenet_v2_int8.tflite": "tflite/mobilenet_v2_224_int8.tflite",
    "model.tflite": "tflite/mlperf_tiny_kws_int8.tflite",
    "resnet50.onnx": "onnx/squeezenet_fp16_opset7.onnx",
    "silero_vad.onnx": "onnx/silero_vad.onnx",
    "wake_word.tflite": "tflite/micro_wake_word_okay_nabu_int8.tflite",
}
MADE_FILES = {
    "chunk.npy": lambda path: np.save(path, np.zeros((1, 576), np.float32)),
    "digits.onnx": lambda path: path.symlink_to(DIGITS / "digits.onnx"),
    "examples": lambda path: path.symlink_to(ROOT / "examples"),
    "minilm.onnx": lambda path: save(identity("int64[batch_size, sequence_length]"), path),
    "my_model": write,
}

# And for the reader's own variables.
PYTHON_START = """
import numpy as np, runnel
pixels, chunks, frames = np.zeros((1, 224, 224, 3)), np.zeros((2, 1, 576), "f"), np.zeros((2, 1, 3, 40), "b")
"""
PROGRAMS = {
    "c": """#include <runnel/runnel.h>
#include <stdio.h>
int main(void) {{
  float pixels[28 * 28] = {{0}};
  {}
  return *runnel_last_error();
}}""",
    "cpp": """#include <iostream>
#include <runnel/runnel.hpp>
int main() {{
  std::vector<float> pixels(28 * 28), chunk(576), speech(1);
  auto read_next = [turns = 2](auto&) mutable {{ return turns-- > 0; }};
  {}
}}""",
}
COMPILERS = {"c": ["cc", "-xc", "-std=c99"], "cpp": ["c++", "-xc++", "-std=c++20"]}
ENGINE_PAGE = "extending.md"


def samples(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE))


def commands(page):
    return "\n".join(re.findall(r"^runnel .*", samples(page, "sh"), re.MULTILINE))


@pytest.fixture
def folder_for(request, tmp_path):
    def furnish(code):
        for name, make in MADE_FILES.items():
            if name in code:
                make(tmp_path / name)
        for name, source in PUBLIC_FILES.items():
            if name in code:
                (tmp_path / name).symlink_to(request.getfixturevalue("test_models") / source)
        if "hf://" in code:
            request.getfixturevalue("test_models")  # Only those who ask for public models want a download.
        return tmp_path

    return furnish


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page, "python")])
def test_python_samples(page, folder_for):
    code = samples(page, "python")
    printed = run_python(PYTHON_START + code, cwd=folder_for(code), HF_HUB_DISABLE_TELEMETRY=1).stdout
    for line in printed.splitlines():
        assert f"# {line}\n" in code


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands(page, folder_for):
    folder = folder_for(commands(page))
    for line in commands(page).splitlines():
        assert command(*shlex.split(line, comments=True)[1:], cwd=folder).stdout


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, kind) for page in PAGES for kind in PROGRAMS if samples(page, kind) and page != ENGINE_PAGE],
)
def test_c_and_cpp_samples(page, language, folder_for):
    code = re.sub("#include .*", "", samples(page, language))
    folder = folder_for(code)
    (folder / "source").write_text(PROGRAMS[language].format(code))
    run_process(*COMPILERS[language], "source", f"-I{ROOT}/include", f"-L{BUILD}/lib", "-lrunnel", cwd=folder)
    run_process("./a.out", cwd=folder, LD_LIBRARY_PATH=BUILD / "lib")


def test_the_samples_of_the_engines_own_code_compile(tmp_path):
    lines = samples(ENGINE_PAGE, "cpp").splitlines()
    includes = [line for line in lines if line.startswith("#include")]
    body = [line for line in lines if line not in includes]
    (tmp_path / "source").write_text("\n".join([*includes, "namespace runnel {", *body, "}"]))
    run_process(*COMPILERS["cpp"], "-fsyntax-only", tmp_path / "source", f"-I{ROOT}/include", f"-I{ROOT}/src")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[page].read_text(), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = PAGES[page].parent / (target or page)
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], target
