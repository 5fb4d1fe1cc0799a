import platform

import pytest

PROGRAM = """
import resource
from latent_chat.training.memory import retain_freed_memory

def count_page_faults():
    initial_count = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(3):
        b"x" * 2**27
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - initial_count

with retain_freed_memory():
    count_page_faults()
    print(count_page_faults())
print(count_page_faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="mallopt is specific to glibc")
def test_large_buffer_is_reused_during_training_and_released_afterwards(run_python):
    faults_during, faults_after = map(int, run_python("-c", PROGRAM).stdout.split())
    assert 10 * faults_during < faults_after
