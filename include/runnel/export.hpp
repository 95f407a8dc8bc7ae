#pragma once

// The shared library hides every symbol that lacks this mark.
#define RUNNEL_API __attribute__((visibility("default")))
