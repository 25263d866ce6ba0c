package loader

import (
	"errors"
	"fmt"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/cenv"
	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/version"
	"gotuner/internal/text/plural"
	"gotuner/match"
)

// Warn queues a warning, unless it was given before or the process has given enough of them.
func (l *Loader) Warn(topic record.Topic, text string) {
	limit := int(l.Settings.Read(settings.MaxWarnings).Uint())
	earlier := len(l.warned)
	if l.warned[text] || earlier > limit {
		return
	}
	if l.warned == nil {
		l.warned = map[string]bool{}
	}
	l.warned[text] = true
	if earlier == limit {
		topic = record.AboutLimit
		text = "further warnings are left out; gotuner check lists a file's problems"
	}
	l.warnings = append(l.warnings, record.Warning{Topic: topic, Text: text})
}

// TakeWarnings returns the warnings queued since the last call.
func (l *Loader) TakeWarnings() []record.Warning {
	warnings := l.warnings
	l.warnings = nil
	return warnings
}

// Summary is the line logged for each communicator. The path comes last, because NCCL truncates long lines.
func (p *Policy) Summary(shape match.Comm) string {
	base := ""
	if p.BaseTuner != nil {
		base = fmt.Sprintf("base tuner %s, ", p.BaseTuner)
	}
	return fmt.Sprintf("version %s, fingerprint %s, fallback %s, %s%s, %s skipped, %s from %s",
		version.String(), p.Fingerprint, p.Fallback, base, shape.Describe(),
		plural.Count(p.BadLines, "bad line"), plural.Count(len(p.Rules), "rule"), p.Source())
}

// LoadedRecord describes a communicator that has started in this process.
func (p *Policy) LoadedRecord(shape match.Comm, library record.Library) record.Record {
	variables := map[string]string{}
	for _, key := range cenv.Keys() {
		if value, isSet := cenv.LookupUsers(key); isSet && record.IsSetting(key) {
			variables[key] = value
		}
	}
	kept, omitted := record.FitSettings(variables)
	return record.Record{
		Event:           record.Loaded,
		Nodes:           shape.Nodes,
		Ranks:           shape.Ranks,
		Host:            hostname(),
		Library:         library,
		BaseTuner:       p.BaseTunerName(),
		Settings:        kept,
		OmittedSettings: omitted,
	}
}

// SurveyedVariables returns this process's values of the variables that a survey names, or nil without one.
func (l *Loader) SurveyedVariables() map[string]string {
	keys := l.Settings.Read(settings.Survey).Text
	if keys == "" {
		return nil
	}
	variables := map[string]string{}
	for key := range strings.SplitSeq(keys, ",") {
		variables[key], _ = cenv.LookupUsers(key)
	}
	return variables
}

// FailedRecord describes a communicator that could not start.
func FailedRecord(err error) record.Record {
	return record.Record{Event: record.Failed, Host: hostname(), Reason: failureRecord(err).Text}
}

// InitRecord describes an init that ended with an error, or else with a policy.
func InitRecord(policy *Policy, warnings []record.Warning, err error) *record.Init {
	if err != nil {
		return &record.Init{Failure: failureRecord(err), Warnings: warnings}
	}
	init := &record.Init{
		Fingerprint: policy.Fingerprint,
		Fallback:    policy.Fallback.String(),
		Source:      policy.Source(),
		HasRuleFile: policy.HasRuleFile(),
		Warnings:    warnings,
	}
	if base := policy.BaseTuner; base != nil {
		init.BaseTuner = &record.BaseTuner{Name: base.Name, Path: base.Path}
	}
	return init
}

func failureRecord(err error) *record.Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return &record.Failure{Kind: failure.Kind, Text: failure.WithoutHost()}
	}
	return &record.Failure{Kind: record.Internal, Text: err.Error()}
}

func position(file *config.File, problem config.Problem) string {
	return fmt.Sprintf("%s:%d", file.Name, problem.Line)
}

func describe(file *config.File, problem config.Problem) string {
	return fmt.Sprintf("%s: %s", position(file, problem), problem)
}
