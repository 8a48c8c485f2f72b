# Oestrogen by dose in advanced prostate cancer (Byar and Green, Bull Cancer 1980;67:477): the most months alive of the
# first 60, while adding at most 5 cardiovascular deaths per 100 men. The data are not bundled; they are `prostate`
# in the R package cifmodeling.
title: Oestrogen for prostate cancer
data: prostate.csv
output: results/prostate
id: patno
covariates: [stage, age, wt, pf, hx, sbp, dbp, ekg, hg, sz, sg, ap, bm]
treatment:
  column: rx
  control: [placebo]
  arms: {0.2 mg: [0.2 mg estrogen], 1 mg: [1.0 mg estrogen], 5 mg: [5.0 mg estrogen]}
  probability: 0.25
  ordered: true
outcome:
  name: death
  column: status
  event: [dead - prostatic ca, dead - heart or vascular, dead - cerebrovascular, dead - pulmonary embolus,
          dead - other ca, dead - respiratory disease, dead - other specific non-ca, dead - unspecified non-ca,
          dead - unknown cause]
  time: dtime
  horizon: 60
  event_is: bad
adverse_events:
  - name: cardiovascular death
    column: status
    event: [dead - heart or vascular, dead - cerebrovascular, dead - pulmonary embolus]
    competing: [dead - prostatic ca, dead - other ca, dead - respiratory disease, dead - other specific non-ca,
                dead - unspecified non-ca, dead - unknown cause]
    time: dtime
    horizon: 60
    max_added_risk: 0.05
labels:
  rx: {name: oestrogen}
  dtime: {name: follow-up, unit: months}
  age: {unit: years}
  wt: {name: weight index}
  pf: {name: activity}
  hx: {name: history of cardiovascular disease}
  sbp: {name: systolic pressure, unit: cmHg}
  dbp: {name: diastolic pressure, unit: cmHg}
  ekg: {name: electrocardiogram}
  hg: {name: haemoglobin, unit: g/dl}
  sz: {name: tumour size, unit: cm²}
  sg: {name: index of stage and grade}
  ap: {name: acid phosphatase}
  bm: {name: bone metastases}
