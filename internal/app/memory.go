package app

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
)

// limitMemory has the garbage collector keep the process within its container, unless GOMEMLIMIT is set. It affects
// the whole process, so it is not part of Start. memory is the setting of that name.
func limitMemory(memory int64, log *zap.Logger) {
	limit, err := memlimit.Set()
	switch {
	case err != nil || limit == math.MaxInt64:
		log.Debug("no memory limit applies", zap.Error(err))
	case memory > limit/3*2:
		log.Warn("memory leaves too little of the process's limit for connections and garbage; set it to about half",
			zap.Int64("memory_mib", memory>>20), zap.Int64("limit_mib", limit>>20))
	default:
		log.Info("keeping within a memory limit", zap.Int64("limit_mib", limit>>20))
	}
}
