// The loss and the optimiser of every kind of network.

// Turns a row's outputs into the slopes of its cross-entropy, times `share`.
INLINE void cross_entropy_slopes(GLOBAL real *outputs, const uint classes, const real label, const real smoothing,
                                 const real share) {
    real top = outputs[0], total = 0.0f;
    ROLLED for (uint j = 1; j < classes; j++) top = fmax(top, outputs[j]);
    ROLLED for (uint j = 0; j < classes; j++) total += outputs[j] = exp(outputs[j] - top);
    ROLLED for (uint j = 0; j < classes; j++) {
        const real wanted = smoothing / (real)classes + ((real)j == label ? 1.0f - smoothing : 0.0f);
        outputs[j] = share * (outputs[j] / total - wanted);
    }
}

INLINE void adam(GLOBAL real *weight, GLOBAL real *mean, GLOBAL real *square, const real slope, const real step_size,
                 const real decay) {
    const real first = BETA_1 * *mean + (1.0f - BETA_1) * slope;
    const real second = BETA_2 * *square + (1.0f - BETA_2) * slope * slope;
    *weight = *weight * (1.0f - decay) - step_size * first / (sqrt(second) + ADAM_EPSILON);
    *mean = first;
    *square = second;
}

