package config

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// FingerprintDigits is the length of a fingerprint, in hexadecimal digits.
const FingerprintDigits = 16

// encodingVersion is the first byte that is hashed.
const encodingVersion = 1

// Fingerprint hashes what decides: the rules in order, and the fallback.
//
// Users pin it in their jobs, so the encoding must never change. A new field may
// add to the hash only when a rule uses it.
func Fingerprint(rules []Rule, fallback Fallback) string {
	hash := sha256.New()
	hash.Write([]byte{encodingVersion, byte(fallback)})
	var encoded []byte
	for i := range rules {
		rule := &rules[i]
		encoded = encoded[:0]
		for _, word := range [...]uint64{
			uint64(rule.Collective),
			rule.Min.Bytes, bit(rule.Min.PerRank), rule.Max.Bytes, bit(rule.Max.PerRank),
			uint64(rule.Choice.Algorithm), uint64(rule.Choice.Protocol), uint64(rule.Choice.Channels),
			uint64(rule.Nodes.Min), uint64(rule.Nodes.Max), uint64(rule.Ranks.Min), uint64(rule.Ranks.Max),
			uint64(rule.PipeOps), uint64(rule.RegBuff),
		} {
			encoded = binary.LittleEndian.AppendUint64(encoded, word)
		}
		hash.Write(encoded)
	}
	return hex.EncodeToString(hash.Sum(nil))[:FingerprintDigits]
}

// Pin returns the fingerprint that a rank computes for its rules, its fallback and any base tuner.
func Pin(rules []Rule, fallback Fallback, hasBaseTuner bool) string {
	if hasBaseTuner {
		return WithBaseTuner(Fingerprint(rules, fallback))
	}
	return Fingerprint(rules, fallback)
}

// WithBaseTuner returns the fingerprint of the same rules and fallback on top of a base tuner.
// It does not say which one, because hosts can have the same tuner under different names.
func WithBaseTuner(fingerprint string) string {
	hash := sha256.Sum256([]byte("base tuner " + fingerprint))
	return hex.EncodeToString(hash[:])[:FingerprintDigits]
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
