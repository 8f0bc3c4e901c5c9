import gc

import pytest

from pipeline_defs.runtime.startup import gc_frozen


def test_garbage_is_collected_again_after_a_block_that_fails():
    with pytest.raises(ImportError, match="collecting: False"), gc_frozen():
        raise ImportError(f"collecting: {gc.isenabled()}")

    assert gc.isenabled()
    assert gc.get_freeze_count() > 0
    gc.unfreeze()
