"""The largest inputs that are accepted. docs/performance.md lists them."""

PROPOSALS = 2048  # kept per image
NODES = 4096  # per text graph
EDGES = 16384  # per text graph
GLAT_NODES = 2048  # entities and predicates, per graph
QUERY_NODES = 6  # things in a search, and relations
CAPTION = 5000  # characters that are parsed
PIXELS = 150_000_000  # per photo
PIXELS_COSTLY = 75_000_000  # The decoders of WebP, AVIF and HEIC hold up to four copies.
WORDS = 200_000  # per vocabulary
DETECTIONS = 2000  # per image
CANDIDATES = 500  # named or annotated boxes per image, of which every two are tried
TRIPLES = 10_000  # per image, beams included
LOGITS = 2**30  # images x proposals x words, in one device's training step
