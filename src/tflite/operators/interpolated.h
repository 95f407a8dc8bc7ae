// LiteRT computes the functions of int16 codes from short tables, which puts it many steps from the true value. Models
// are checked against that, so these interpolate alike.
#pragma once

#include "tflite/operator_table.h"

namespace runnel::tflite {

/// `sixteen_bit` for an input of int16 codes, and `usual` for any other.
Translator or_interpolated(Translator usual, Translator sixteen_bit);

/// Any function, from 512 straight pieces over the input's range.
Translator interpolated(double (*function)(double));

Expr interpolated_logistic(const Call& call);
Expr interpolated_tanh(const Call& call);
Expr interpolated_softmax(const Call& call);

}  // namespace runnel::tflite
