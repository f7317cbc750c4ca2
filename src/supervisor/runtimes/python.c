#include "supervisor/runtimes/python.h"

#include "supervisor/runtimes/python_calls.h"
#include "supervisor/runtimes/python_frames.h"

const struct runtime python_runtime = {
	.recognise = python_recognise,
	.free = python_free,
	.add_frames = python_add_frames,
	.code_role = python_code_role,
	.describe_thread = python_describe_thread,
	.calls = &python_calls,
};
