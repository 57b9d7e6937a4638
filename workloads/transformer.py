"""One training iteration of a transformer, from its shape and its degrees of parallelism."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ..models.base import Count, Input, one_of
from ..models.collective import DTYPE_ALIASES, ELEMENT_BYTES, GroupPattern
from ..models.errors import InputError
from ..models.fabric import Fabric
from .traces.imported import Imported, Notes
from .traces.iteration import Iteration, Thread
from .traces.layout import ORDER, Layout

_DTYPES = ("bfloat16", "float16", "float32")
_DTYPE_ALIASES = {alias: name for alias, name in DTYPE_ALIASES.items() if name in _DTYPES}
_MOST_LAYER_PASSES = 100_000


class Transformer(Input):
    """A model, and how it is trained."""

    layers: Count = Field(description="transformer layers")
    hidden: Count = Field(description="width of the residual stream")
    ffn: Count | None = Field(
        None, description="inner width of an MLP or expert (default: 4 x hidden)"
    )
    gated: bool = Field(False, description="an MLP has three matrices, as with SwiGLU")
    kv_hidden: Count | None = Field(None, description="width of all key heads (default: hidden)")
    vocabulary: Count = Field(32_000, description="tokens in the vocabulary")
    experts: Count = Field(1, description="experts in each layer; 1 is a dense model")
    top_k: Count | None = Field(None, description="experts that a token visits (default: 2)")
    sequence: Count = Field(4096, description="tokens in a sequence")
    micro_batch: Count = Field(1, description="sequences in a micro-batch")
    micro_batches: Count = Field(1, description="micro-batches of each replica in an iteration")
    dp: Count | None = Field(None, description="data-parallel degree (default: nodes / tp / pp)")
    tp: Count = Field(1, description="tensor-parallel degree")
    pp: Count = Field(1, description="pipeline stages")
    ep: Count = Field(1, description="expert-parallel degree, which divides dp")
    sequence_parallel: bool = Field(False, description="split activations over the tensor group")
    sharded_optimizer: bool = Field(False, description="reduce-scatter gradients, gather weights")
    dtype: Annotated[str, one_of(_DTYPES, **_DTYPE_ALIASES)] = Field(
        "bfloat16", description="of activations, gradients and weights"
    )
    tflops: Annotated[float, Field(ge=0.001)] = Field(
        400, description="TFLOP/s that a GPU sustains"
    )

    @model_validator(mode="after")
    def _check_degrees(self) -> Self:
        for whole, degree in (("layers", "pp"), ("hidden", "tp"), ("experts", "ep")):
            if getattr(self, whole) % getattr(self, degree):
                raise ValueError(
                    f"`{degree}` is {getattr(self, degree)}, which does not divide "
                    f"`{whole}`, {getattr(self, whole)}"
                )
        if (self.top_k or 1) > self.experts:
            raise ValueError(f"`top_k` is {self.top_k}, but `experts` is {self.experts}")
        return self


def generate(model: Transformer, fabric: Fabric) -> Imported:
    """The job of one iteration."""
    return _Training(model, fabric).run()


class _Training:
    def __init__(self, model: Transformer, fabric: Fabric) -> None:
        ranks = model.dp * model.tp * model.pp if model.dp else fabric.nodes
        self.model, self.notes = model, Notes()
        self.thread = Thread(Iteration(fabric, ranks, self.notes))
        self.layout = Layout.of(ranks, tensor=model.tp, expert=model.ep, pipeline=model.pp)
        self.tokens = model.sequence * model.micro_batch
        self.top_k = model.top_k or min(2, model.experts)
        self.ffn = model.ffn or 4 * model.hidden
        self.kv_hidden = model.kv_hidden or model.hidden
        self.attention_weights = 2 * model.hidden * (model.hidden + self.kv_hidden)
        self.mlp_weights = (3 if model.gated else 2) * model.hidden * self.ffn
        self.embedding_weights = model.vocabulary * model.hidden
        self.activations = self.tokens * model.hidden
        self.own_activations = self.activations // (model.tp if model.sequence_parallel else 1)

    def run(self) -> Imported:
        """The pipeline moves in ticks, in each of which every stage takes one micro-batch."""
        model, thread = self.model, self.thread
        self._note_assumptions()
        ticks, layers = model.micro_batches + model.pp - 1, model.layers // model.pp
        if model.tp == model.pp == model.ep == 1:  # nothing is sent until the last micro-batch
            self._compute(3 * (ticks - 1) * (layers * self._layer_flops() + self._logit_flops()))
            ticks = 1
        if ticks * layers > _MOST_LAYER_PASSES:
            raise InputError(
                f"`micro_batches` times the `layers` of a stage is above {_MOST_LAYER_PASSES}"
            )
        for tick in range(ticks):
            for _ in range(layers):
                self._attention(backward=False)
                self._mlp(backward=False)
            self._compute(self._logit_flops())
            if tick < ticks - 1:
                self._pass_on(backward=False)
        for tick in range(ticks):
            self._compute(2 * self._logit_flops())
            for _ in range(layers):
                self._mlp(backward=True)
                self._attention(backward=True)
                if tick == ticks - 1:
                    self._reduce_gradients(self._layer_shards())
            if tick < ticks - 1:
                self._pass_on(backward=True)
        embedding = {"embedding": (self.embedding_weights // model.tp, self.layout.data)}
        self._reduce_gradients(embedding)
        if model.sharded_optimizer:
            thread.wait()
            shards = {
                name: (layers * n, group) for name, (n, group) in self._layer_shards().items()
            }
            for name, (elements, groups) in (embedding | shards).items():
                self._block("allgather", f"{name} weights", elements, groups)
        return thread.finish()

    def _attention_flops(self) -> int:
        scores = 2 * self.model.sequence * self.model.hidden
        return 2 * self.tokens * (self.attention_weights + scores)

    def _mlp_flops(self) -> int:
        return 2 * self.tokens * self.top_k * self.mlp_weights

    def _layer_flops(self) -> int:
        return self._attention_flops() + self._mlp_flops()

    def _logit_flops(self) -> int:
        return 2 * self.tokens * self.embedding_weights

    def _attention(self, backward: bool) -> None:
        self._tensor_parallel("attention", self._attention_flops(), self.activations, backward)

    def _mlp(self, backward: bool) -> None:
        routed = self.own_activations * self.top_k
        self._block("alltoall", "to experts", routed, self.layout.expert)
        self._tensor_parallel("mlp", self._mlp_flops(), self.activations * self.top_k, backward)
        self._block("alltoall", "from experts", routed, self.layout.expert)

    def _tensor_parallel(self, name: str, flops: int, elements: int, backward: bool) -> None:
        name, groups = f"{name} {'backward' if backward else 'forward'}", self.layout.tensor
        if self.model.sequence_parallel:
            self._block("allgather", name, elements, groups)
        self._compute(2 * flops if backward else flops)
        kind = "reduce_scatter" if self.model.sequence_parallel else "allreduce"
        self._block(kind, name, elements, groups)

    def _pass_on(self, backward: bool) -> None:
        if self.model.pp > 1:
            route = self.layout.stage_to_stage(backward=backward)
            self.thread.block("sendrecv", **self._buffer(self.own_activations), **route)

    def _layer_shards(self) -> dict[str, tuple[int, GroupPattern]]:
        """One rank's weights of a layer, and the ranks that hold copies of them."""
        model, layout = self.model, self.layout
        mlps = self.mlp_weights * model.experts // model.ep
        if model.ep == 1:
            return {"layer": ((self.attention_weights + mlps) // model.tp, layout.data)}
        return {
            "expert": (mlps // model.tp, layout.expert_data),
            "attention": (self.attention_weights // model.tp, layout.data),
        }

    def _reduce_gradients(self, shards: dict[str, tuple[int, GroupPattern]]) -> None:
        kind = "reduce_scatter" if self.model.sharded_optimizer else "allreduce"
        for name, (elements, groups) in shards.items():
            if groups.size > 1:
                buffer = self._buffer(elements)
                self.thread.launch(kind, name=f"{name} gradients", groups=groups, **buffer)

    def _block(self, kind: str, name: str, elements: int, groups: GroupPattern) -> None:
        if groups.size > 1:
            self.thread.block(kind, name=name, groups=groups, **self._buffer(elements))

    def _buffer(self, elements: int) -> dict[str, Any]:
        return {"size": elements * ELEMENT_BYTES[self.model.dtype], "dtype": self.model.dtype}

    def _compute(self, flops: int) -> None:
        self.thread.compute(flops / self.model.tp / (self.model.tflops * 1e6))

    def _note_assumptions(self) -> None:
        model, notes = self.model, self.notes
        derived = {"ffn": self.ffn, "kv_hidden": self.kv_hidden, "top_k": self.top_k}
        values = dict(model) | derived | {"dp": self.layout.data.size}
        defaults = (f"{key} {values[key]}" for key in values if key not in model.model_fields_set)
        if text := ", ".join(defaults):
            notes.assume(text)
        notes.assume(ORDER)
        notes.assume("compute is the matrix products alone, and backward costs twice forward")
        notes.assume("gradients are reduced layer by layer, beside the last backward pass")
        if model.experts > 1:
            notes.assume("tokens are spread evenly over the experts")
        if model.pp > 1:
            notes.assume("stages run in step at the slowest one's pace, and send even while idle")
        notes.leave_out("the optimizer's compute, and the collectives of embedding and loss", 0)
