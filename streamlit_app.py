"""WORKBENCH_PROJECT=season streamlit run streamlit_app.py"""

from workbench.dashboard.app import main

main()
