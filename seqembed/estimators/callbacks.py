"""gensim's callbacks inside Keras's `fit`."""

from collections.abc import Callable, Sequence
from typing import Any

from ..errors import InputError
from ..networks.architecture import Weights

_HOOKS = ("on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end")


def refuse_saving(callbacks: Sequence[Any]) -> None:
    """Keras would save the trainer, which is no model that anything can load."""
    for callback in callbacks:
        if {"ModelCheckpoint", "BackupAndRestore"} & {kind.__name__ for kind in type(callback).__mro__}:
            raise InputError(
                f"{type(callback).__name__} cannot save this model. To resume a fit, give checkpoint=; the best "
                "weights are kept without it. For a Keras file, save keras_model_ after fitting."
            )


def for_keras(callbacks: Sequence[Any], estimator_with: Callable[[Weights], Any]) -> list[Any]:
    """Keras's pass through. Each hook of any other is called with the estimator, holding the current weights."""
    import keras

    def adapted(callback: Any) -> Any:
        def hook(name: str) -> Callable[..., None]:
            return lambda *_, **__: getattr(callback, name)(estimator_with(adapter.model.read()))

        hooks = {name: hook(name) for name in _HOOKS if hasattr(callback, name)}
        if not hooks:
            raise TypeError(f"A callback is Keras's Callback or gensim's CallbackAny2Vec; got {callback!r}.")
        adapter = keras.callbacks.LambdaCallback(**hooks)
        return adapter

    return [one if isinstance(one, keras.callbacks.Callback) else adapted(one) for one in callbacks]
