import pathlib

import setuptools

BEAM = ["apache-beam>=2.79"]
IMAGES = ["scipy>=1.18", "timm>=1.1", "torch>=2.16", "transformers>=5.27"]
# The `tfds` command imports mlcroissant without declaring it.
TEST = ["mlcroissant>=1.1", "pytest>=9.2", "pytest-xdist>=3.9", *BEAM]
TEST += ["ipykernel>=7.4", "nbclient>=0.11", "playwright>=1.66", "pycocotools>=2.0"]

setuptools.setup(
    name="wsgg",
    version="0.5.0",
    description="Scene graphs of your photos at once, and better ones from their captions.",
    long_description=pathlib.Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.14",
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
        "absl-py>=2.5",
        "dm-sonnet>=2.0.2",
        "duckdb>=2.0",
        "etils[epath]>=1.15",
        "graph-nets>=1.1",
        "h5py>=3.15",
        "huggingface-hub>=2.9",
        "ijson>=3.6",
        "jinja2>=3.1",
        "keras>=3.16",
        "lemminflect>=0.2.3",
        "networkx>=3.7",
        "numpy>=2.5,<2.6",  # TensorFlow 2.22 can't be imported with 2.6, and doesn't say so.
        "openpyxl>=3.1",
        "pandas>=3.1",
        "pillow>=13.1",
        "pillow-heif>=1.10",
        "protobuf>=7.37",
        "py3langid>=0.4",
        "pyarrow>=26.0",
        "safetensors>=0.8",
        "SceneGraphParser>=0.1",
        "spacy>=3.8",
        "tensorboard>=2.22",
        "tensorflow>=2.22",
        "tensorflow-datasets>=4.9.10",
        "tensorflow-serving-api>=2.21",
        "tokenizers>=0.23,<1",  # 1.0 has another API, and transformers can't use it yet.
        "tqdm>=4.70",
    ],
    extras_require={
        "beam": BEAM,
        "gpu": ["tensorflow[and-cuda]>=2.22"],
        "images": IMAGES,
        "test": TEST,
        # The generators are pinned because their output is committed.
        "dev": [
            *TEST,
            "grpcio-tools==1.86.1",
            "mypy-protobuf==5.1.0",
            "mypy~=2.5",
            "ruff~=0.17.8",
        ],
    },
    # On macOS and Windows the default, build/, is the same name as BUILD.
    options={"build": {"build_base": ".build"}},
)
