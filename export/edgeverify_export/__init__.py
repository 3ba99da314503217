"""The workstation: data sets, fitting, graphs, calibration, studies and reports."""
