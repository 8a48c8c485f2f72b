# Heparin by dose in the International Stroke Trial: fewer recurrent strokes in 14 days, while adding at most
# 1 serious bleed per 100 patients. The data are not bundled; docs/walk-through.md says where to get them.
title: Heparin after stroke
data: ist.csv
output: results/heparin
covariates: [AGE, SEX, RDELAY, RCONSC, RSLEEP, RATRIAL, RCT, RVISINF, RHEP24, RASP3, RSBP, STYPE]
treatment:
  column: RXHEP
  control: [N]
  arms: {low dose: [L], medium dose: [M, H]}  # the pilot called the medium dose H
  probability: 0.25
  ordered: true
outcome: {column: [ISC14, NK14], name: recurrent stroke, goal: minimize}
adverse_events:
  - {column: [H14, TRAN14], name: bleed, max_added_risk: 0.01}
labels:
  RXHEP: {name: heparin, levels: {N: none}}
  AGE: {name: age, unit: years}
  SEX: {name: sex, levels: {F: female, M: male}}
  RDELAY: {name: time since stroke, unit: hours}
  RCONSC: {name: consciousness, levels: {F: fully alert, D: drowsy, U: unconscious}}
  RSLEEP: {name: symptoms on waking}
  RATRIAL: {name: atrial fibrillation}
  RCT: {name: CT before randomisation}
  RVISINF: {name: infarct visible on CT}
  RHEP24: {name: heparin in the last 24 hours}
  RASP3: {name: aspirin in the last 3 days}
  RSBP: {name: systolic pressure, unit: mmHg}
  STYPE:
    name: stroke syndrome
    levels: {TACS: total anterior, PACS: partial anterior, POCS: posterior, LACS: lacunar, OTH: other}
