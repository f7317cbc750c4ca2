/* The supervisor's own heap. A short trace spends a tenth of its time on the faults of that heap's new pages.
 */
#pragma once

void heap_tune(void);

/* For a lull: faults in a few pages that the allocator has yet to hand out. */
void heap_prepare_some(void);
