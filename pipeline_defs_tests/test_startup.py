import gc

import pytest

from pipeline_defs.startup import lasting_objects


def test_garbage_is_collected_again_after_a_block_that_fails():
    with pytest.raises(ImportError, match="collecting: False"), lasting_objects():
        raise ImportError(f"collecting: {gc.isenabled()}")

    assert gc.isenabled()
    assert gc.get_freeze_count() > 0
    gc.unfreeze()
