"""The paper's model, WSSGG, which its code calls Cap2SG. See docs/model.md."""
