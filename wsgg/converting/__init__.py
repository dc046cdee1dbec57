"""Scene graphs in the formats of other tools: tables, COCO, GraphML and DOT."""
