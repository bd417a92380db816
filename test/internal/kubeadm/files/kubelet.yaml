cgroupDriver: systemd
failSwapOn: false
# Lab hosts see how full the machine's disk is.
evictionHard: {memory.available: 20Mi}
imageGCHighThresholdPercent: 100
