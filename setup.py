import pathlib

import setuptools

BEAM = ["apache-beam>=2.79"]
IMAGES = ["scipy>=1.13", "timm>=1.0", "torch>=2.6", "transformers>=5"]
# The `tfds` command imports mlcroissant without declaring it.
TEST = ["mlcroissant>=1.0.9", "pytest>=8", "pytest-xdist>=3.8", *BEAM]
TEST += ["ipykernel>=6.29", "nbclient>=0.10", "playwright>=1.50", "pycocotools>=2.0.8"]

setuptools.setup(
    name="wsgg",
    version="0.5.0",
    description="Scene graphs of your photos at once, and better ones from their captions.",
    long_description=pathlib.Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=setuptools.find_packages(include=["wsgg", "wsgg.*"]),
    package_data={
        "wsgg.protos": ["*.pyi"],
        "wsgg": [
            "*/*.pbtxt",
            "visualize/report.*",
            "*/*.txt",
            "starter/*",
            "detectors/owl/things.*",
        ],
    },
    license="Apache-2.0",
    license_files=["LICENSE", "NOTICE"],
    entry_points={"console_scripts": ["wsgg = wsgg.__main__:main"]},
    install_requires=[
        "absl-py>=2",
        "dm-sonnet>=2.0.2",
        "duckdb>=1.3",
        "etils[epath]>=1.13",
        "graph-nets>=1.1",
        "h5py>=3.11",
        "huggingface-hub>=1",
        "ijson>=3.3",
        "jinja2>=3.1",
        "keras>=3.16",
        "lemminflect>=0.2.3",
        "networkx>=3",
        "numpy>=2",
        "openpyxl>=3.1",
        "pandas>=2.2",
        "pillow>=11.3",
        "pillow-heif>=1.1",
        "protobuf>=6.31.1",
        "py3langid>=0.4",
        "pyarrow>=17",
        "safetensors>=0.5",
        "SceneGraphParser>=0.1",
        "spacy>=3.8",
        "tensorboard>=2.22",
        "tensorflow>=2.22",
        "tensorflow-datasets>=4.9.10",
        "tensorflow-serving-api>=2.21",
        "tokenizers>=0.22",
        "tqdm>=4.66",
    ],
    extras_require={
        "beam": BEAM,
        "gpu": ["tensorflow[and-cuda]>=2.22"],
        "images": IMAGES,
        "test": TEST,
        # The generators are pinned because their output is committed. This protoc's code loads
        # on every protobuf that TensorFlow allows; a newer one's doesn't.
        "dev": [
            *TEST,
            "grpcio-tools==1.74.0",
            "mypy-protobuf==5.1.0",
            "mypy~=2.5",
            "ruff~=0.17.8",
        ],
    },
    # On macOS and Windows the default, build/, is the same name as BUILD.
    options={"build": {"build_base": ".build"}},
)
