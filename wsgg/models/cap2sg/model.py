"""WSSGG as it is trained: proposals and text graphs to losses. decoder.py predicts."""

from typing import NamedTuple

import keras
import tensorflow as tf

from wsgg import config
from wsgg.config.checks import need
from wsgg.data.batches import Batch, TextGraphs
from wsgg.layers.dropout import Dropout
from wsgg.layers.linear import Affine, Started, dense, start_together
from wsgg.layers.word_table import Embeddings, OtherWords
from wsgg.models import registry
from wsgg.models.base.generator import GraphGenerator
from wsgg.models.base.model import Outputs
from wsgg.models.cap2sg import grounding, phrasal
from wsgg.models.cap2sg.decoder import Cap2SGDecoder
from wsgg.models.cap2sg.losses import instance_loss, text_loss, triple_loss, word_loss
from wsgg.models.cap2sg.sequential import KeepProbs, TripleLSTM, other_proposals
from wsgg.protos import cap2sg_pb2, model_pb2
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.utils import limits
from wsgg.utils.boxes import pairwise_iou

_TYPICAL_ROWS = 32 * 20  # proposals in a batch; it decides only the order of products


class _Context(NamedTuple):
    """What every section reads."""

    text: TextGraphs
    words: Embeddings
    heads: dict[str, Started]  # each finishes as logits [B, N, V], or keys [B, N, W]
    real: tf.Tensor  # [B, N]: which proposals aren't padding
    iou: tf.Tensor  # [B, N, N]
    dropout: Dropout

    def spread(self, nodes: tf.Tensor, grounded: tf.Tensor, threshold: float) -> tf.Tensor:
        """[L, N]: the proposals that overlap each node's own."""
        places = tf.gather(tf.stack([self.text.node_images, grounded], 1), nodes)
        return tf.gather_nd(self.iou, places) > threshold


@registry.register(cap2sg_pb2.Cap2SG)
class Cap2SGModel(GraphGenerator):
    """Sections 3.1 to 3.5 of the paper. Its losses and weights have the original's names."""

    options: cap2sg_pb2.Cap2SG
    decoder_class = Cap2SGDecoder
    infers_roles = False  # In the original, any word can take any place in a triple.

    @classmethod
    def check(cls, pipeline: Pipeline) -> None:
        """Refuses contradictory graph networks, and too many beams."""
        super().check(pipeline)
        options = config.model_options(pipeline)
        width = options.preprocess_options.embedding_dims
        network = options.linguistic_options.graph_network
        if options.HasField("linguistic_options"):
            need(
                bool(network.WhichOneof("network")),
                "graph_network needs message_passing, self_attention or no_graph",
            )
        passing, attention = network.message_passing, network.self_attention
        need(
            not (passing.use_reverse_edges and passing.add_bi_directional_edges),
            "message_passing.use_reverse_edges needs add_bi_directional_edges: false",
        )
        need(
            attention.key_dims % attention.n_head == 0 == width % attention.n_head,
            f"self_attention.n_head ({attention.n_head}) must divide key_dims and embedding_dims",
        )
        if options.HasField("common_sense_options"):
            beams = (
                options.relation_options.relation_max_total_size
                * options.common_sense_options.beam_size
            )
            need(
                beams <= limits.TRIPLES,
                f"relation_options.relation_max_total_size x beam_size is {beams}; "
                f"the limit is {limits.TRIPLES}",
            )

    def make_layers(self) -> None:
        """The phrasal network, a head for each use of the features, and the LSTM."""
        options, feature_width = self.options, self.feature_width
        self.feature_dtype = tf.bfloat16 if options.precision == model_pb2.BFLOAT16 else tf.float32
        detection, width = options.detection_options, options.preprocess_options.embedding_dims
        self.hidden = None
        if options.HasField("hidden_units"):
            self.hidden = dense("proposal_features", feature_width, options.hidden_units)
        visual_width = options.hidden_units or feature_width
        self.phrasal = _phrasal_network(options.linguistic_options.graph_network, width)

        # For each head, the words that it scores and the loss that trains it.
        self.purposes = {
            "attention_head": ("", "grounding/entity/loss"),
            "entity_head": ("entity", "grounding/entity/loss"),
            "attribute_head": ("attribute", "grounding/attribute/loss"),
            "relation_subject": ("relation", "relation/relation/subject_loss"),
            "relation_object": ("relation", "relation/relation/object_loss"),
        }
        for t in range(detection.num_iterations):
            self.purposes[f"entity_detection_head_{t}"] = "entity", f"detection/entity/loss_{t}"
        if detection.predict_attributes:
            self.purposes["attribute_detection_head"] = "attribute", "detection/attribute/loss"
        self.heads = {name: dense(name, visual_width, width) for name in self.purposes}

        self.sequential = None
        if options.HasField("common_sense_options"):
            lstm = options.common_sense_options
            keep = lstm.rnn_input_keep_prob, lstm.rnn_output_keep_prob, lstm.rnn_state_keep_prob
            self.sequential = TripleLSTM(
                visual_width, width, lstm.rnn_hidden_units, KeepProbs(*keep), self.feature_dtype
            )

    def call(self, batch: Batch, *, dropout: Dropout, other: OtherWords | None = None) -> Outputs:
        """The losses of all sections. `other` is the batch's vocabulary, if not the model's own."""
        boxes, features, counts, _, _ = batch.proposals
        features = dropout(features, self.options.dropout_keep_prob)
        if self.hidden:
            features = Affine.of(self.hidden)(features, self.feature_dtype)
            features = dropout(tf.nn.relu6(features), self.options.dropout_keep_prob)

        words = self.words.lookup(other)
        heads: dict[str, Started] = {}
        learning = {}
        for name, (role, loss) in self.purposes.items():
            layer = self.heads[name]
            head = words.scorer(layer, role, _TYPICAL_ROWS) if role else Affine.of(layer)
            if self.trains(loss):
                learning[name] = head
            else:  # Outside the shared product, XLA can drop it.
                heads |= start_together({name: head}, features, self.feature_dtype)
        heads |= start_together(learning, features, self.feature_dtype)

        iou = pairwise_iou(boxes, boxes, tf)
        context = _Context(batch.text, words, heads, batch.proposals.real(), iou, dropout)

        initial, grounding_part = self._ground(context)
        refined, detection_part = self._detect(context, initial)
        parts = [grounding_part, detection_part, self._relate(context, refined)]
        if self.sequential:
            parts.append(self._read_triples(context, self.sequential, refined, features, counts))
        return Outputs(
            {name: loss for part in parts for name, loss in part.losses.items()},
            {name: tensor for part in parts for name, tensor in part.tensors.items()},
        )

    def _ground(self, context: _Context) -> tuple[tf.Tensor, Outputs]:
        """Sections 3.1 and 3.2: a proposal for each entity."""
        text, words, heads, real, _, dropout = context
        options = self.options.grounding_options
        entities = tf.gather(words.vectors, text.node_words)
        if self.phrasal:
            predicates = tf.gather(words.vectors, text.edge_words)
            ends = text.edge_subjects, text.edge_objects
            entities = self.phrasal(entities, predicates, *ends, dropout=dropout)
        nodes = tf.range(tf.shape(entities)[0])
        attributes = tf.math.unsorted_segment_sum(
            tf.gather(words.vectors, text.attribute_words), text.attribute_nodes, tf.size(nodes)
        )
        keep_prob = options.midn_attention_dropout_keep_prob
        attention = grounding.attend(
            entities + attributes, heads["attention_head"].finish(), real, text, keep_prob, dropout
        )
        entity_logits = grounding.pool(attention, heads["entity_head"], text)
        attribute_logits = grounding.pool(attention, heads["attribute_head"], text)

        scores = attention
        if options.two_branches:
            scores *= grounding.word_probabilities(heads["entity_head"].finish(), text)
        grounded = grounding.best_proposals(scores, real, text)

        known = tf.cast(text.node_words > 0, tf.float32)
        losses = {
            "grounding/entity/loss": text_loss(entity_logits, nodes, text.node_words, known),
            "grounding/attribute/loss": text_loss(
                attribute_logits, text.attribute_nodes, text.attribute_words, text.attribute_targets
            ),
        }
        tensors = {
            "contextual_entities": entities,
            "attention": attention,
            "entity_logits": entity_logits,
            "attribute_logits": attribute_logits,
            "grounding_initial": grounded,
        }
        return grounded, Outputs(losses, tensors)

    def _detect(self, context: _Context, grounded: tf.Tensor) -> tuple[tf.Tensor, Outputs]:
        """Sections 3.3 and 3.4: each detection head learns the grounding of the one before."""
        text, _, heads, real, _, _ = context
        options = self.options.detection_options
        losses = {}
        if options.predict_attributes:
            own = tf.gather(grounded, text.attribute_nodes)[:, None] == tf.range(tf.shape(real)[1])
            losses["detection/attribute/loss"] = instance_loss(
                heads["attribute_detection_head"].finish(),
                tf.gather(text.node_images, text.attribute_nodes),
                text.attribute_words,
                own & (text.attribute_targets > 0)[:, None],
                real=None,
            )

        nodes, all_logits = tf.range(tf.size(grounded)), []
        for t in range(options.num_iterations):
            logits = heads[f"entity_detection_head_{t}"].finish()
            covers = context.spread(nodes, grounded, options.grounding_iou_threshold)
            losses[f"detection/entity/loss_{t}"] = instance_loss(
                logits, text.node_images, text.node_words, covers, real
            )
            best = grounding.best_proposals(grounding.word_probabilities(logits, text), real, text)
            # As in the original, an unknown entity lands on proposal 0, and its edges train there.
            grounded = tf.where(text.node_words > 0, best, 0)
            all_logits.append(logits)
        tensors = {"detection_logits": all_logits, "grounding_refined": grounded}
        return grounded, Outputs(losses, tensors)

    def _relate(self, context: _Context, grounded: tf.Tensor) -> Outputs:
        """Section 3.3: which predicates a proposal is the subject of, and the object of."""
        text, _, heads, real, _, _ = context
        threshold = self.options.relation_options.grounding_iou_threshold
        images = tf.gather(text.node_images, text.edge_subjects)
        losses, tensors = {}, {}
        for role, nodes in ("subject", text.edge_subjects), ("object", text.edge_objects):
            logits = heads[f"relation_{role}"].finish()
            covers = context.spread(nodes, grounded, threshold)
            losses[f"relation/relation/{role}_loss"] = instance_loss(
                logits, images, text.edge_words, covers, real
            )
            tensors[f"rel{role[:3]}_logits"] = logits
        return Outputs(losses, tensors)

    def _read_triples(
        self,
        context: _Context,
        lstm: TripleLSTM,
        grounded: tf.Tensor,
        features: tf.Tensor,
        counts: tf.Tensor,
    ) -> Outputs:
        """Section 3.5: the LSTM reads each edge, and two copies with a wrong proposal."""
        text, words, _, _, _, dropout = context
        ends = tf.stack([text.edge_subjects, text.edge_objects])
        images = tf.gather(text.node_images, text.edge_subjects)
        ids = tf.concat([tf.gather(text.node_words, ends), text.edge_words[None]], 0)
        rows = tf.reshape(features, [-1, features.shape[-1]])

        def read(subjects: tf.Tensor, objects: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor]:
            places = images * tf.shape(features)[1] + tf.stack([subjects, objects])
            return lstm(tf.gather(rows, places), tf.gather(words.vectors, ids), dropout=dropout)

        true = tf.gather(grounded, ends)
        outputs, logit = read(true[0], true[1])
        losses, tensors = {}, {"lstm_triple_logit": logit}
        entity, relation = (
            words.scorer(lstm.to_words, role, _TYPICAL_ROWS) for role in ("entity", "relation")
        )
        for step, role in enumerate(["subject", "object", "predicate"]):
            logits = (relation if role == "predicate" else entity)(outputs[step])
            losses[f"common_sense/relation/{role}_loss"] = word_loss(logits, ids[step])
            tensors[f"lstm_{role}_logits"] = logits

        counts = tf.gather(counts, images)
        wrong = other_proposals(true, counts, tf.transpose(text.edge_draws))
        false = tf.stack([read(wrong[0], true[1])[1], read(true[0], wrong[1])[1]])
        real = text.edge_subjects < tf.size(text.node_words) - 1
        losses["common_sense/triple/entropy_loss"] = triple_loss(logit, false, real, counts > 1)
        return Outputs(losses, tensors)

    def loss_weight(self, name: str) -> float:
        """The `loss_weight` of the config's section that the loss is named after."""
        if name == "common_sense/triple/entropy_loss":
            return self.options.common_sense_options.triple_loss_weight
        return getattr(self.options, f"{name.split('/')[0]}_options").loss_weight

    def trains(self, loss: str) -> bool:
        """Whether a loss counts. An attribute's doesn't, if training parses no attributes."""
        has_targets = self.options.parse_attribute_in_training or "/attribute/" not in loss
        return has_targets and super().trains(loss)

    def regularization(self) -> tf.Tensor:
        """Weight decay on kernels. The LSTM's own two, and self-attention's, have none."""
        layers = [*self.heads.values(), *self.words.bias_layers]
        layers += [self.hidden] if self.hidden else []
        layers += [self.sequential.to_logit] if self.sequential else []
        decays = [(layer.kernel, self.options.weight_decay) for layer in layers]
        if isinstance(self.phrasal, phrasal.MessagePassing):
            decay = self.options.linguistic_options.weight_decay
            decays += [(kernel, decay) for kernel in self.phrasal.edge_update.kernels]
        return tf.add_n([decay * tf.nn.l2_loss(kernel) for kernel, decay in decays])


def _phrasal_network(options: cap2sg_pb2.GraphNetwork, width: int) -> keras.layers.Layer | None:
    passing, attention = options.message_passing, options.self_attention
    if options.HasField("message_passing") and passing.n_layer:
        return phrasal.MessagePassing(
            width,
            rounds=passing.n_layer,
            bidirectional=passing.add_bi_directional_edges,
            reverse=passing.use_reverse_edges,
            scale=passing.attn_scale,
            keep_prob=passing.attn_dropout_keep_prob,
        )
    if options.HasField("self_attention"):
        return phrasal.SelfAttention(
            width,
            rounds=attention.n_layer,
            heads=attention.n_head,
            key_width=attention.key_dims,
            bidirectional=attention.add_bi_directional_edges,
            self_loops=attention.add_self_loop_edges,
        )
    return None
