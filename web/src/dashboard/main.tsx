import "../style/shared.css";
